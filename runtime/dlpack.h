#pragma once

// Exchanging tensors with other libraries.

#include <memory>
#include <tuple>

#include "runtime/ndarray.h"

namespace relay {

/// Throws Error if we have no such element type.
DType from_dlpack_or_fail(DLDataType type);

/// A view of a CPU tensor that `owner` keeps alive, or that the caller does if `owner` is null. A strided or
/// misaligned tensor is copied instead.
NDArray import_tensor(const DLTensor& tensor, ObjectRef owner);

/// The same, but takes the tensor over: its deleter runs once, even if this throws.
NDArray import_tensor(DLManagedTensor* tensor);

/// A tensor that shares the array's memory until its deleter is called.
DLManagedTensor* export_tensor(NDArray array);

/// An owner that runs the deleter of a managed tensor, versioned or not. It runs once, even if this throws.
template <typename Managed>
Ref<Storage> take_over(Managed* tensor) {
  const auto release = [](void* context) {
    auto* managed = static_cast<Managed*>(context);
    if (managed->deleter != nullptr) managed->deleter(managed);
  };
  std::unique_ptr<void, Storage::Deleter> guard(tensor, release);
  Ref<Storage> owner = Storage::foreign(nullptr, 0, release, tensor);
  std::ignore = guard.release();
  return owner;
}

/// A managed tensor, versioned or not, that holds the array. Its version and flags are zero.
template <typename Managed>
Managed* hand_over(NDArray array) {
  auto* managed = new Managed{};
  managed->dl_tensor = array.dl_tensor();
  managed->manager_ctx = array.detach();
  managed->deleter = [](Managed* self) {
    static_cast<Object*>(self->manager_ctx)->release();
    delete self;
  };
  return managed;
}

/// A dense copy of the elements at `data`, whose strides are in elements and may be zero or negative.
NDArray gather_strided(DType dtype, std::span<const int64_t> shape, std::span<const int64_t> strides,
                       const void* data);

}  // namespace relay
