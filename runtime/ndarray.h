#pragma once

#include <dlpack/dlpack.h>

#include <cstring>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>

#include "runtime/dtype.h"
#include "runtime/object.h"
#include "runtime/storage.h"

namespace relay {

/// The number of elements. Throws Error if a dimension is negative, or if the tensor's bytes could overflow.
int64_t element_count(std::span<const int64_t> shape);

/// As Relay writes a shape: "()", "(3,)", "(2, 3)".
std::string format_shape(std::span<const int64_t> shape);

DLDataType to_dlpack(DType type);
std::optional<DType> from_dlpack(DLDataType type);

/// A nullable counted reference to a dense row-major tensor. Copies share the elements.
class NDArray : public ObjectRef {
 public:
  static constexpr TypeIndex kType = TypeIndex::NDArray;

  /// The object behind an NDArray, for holders of a raw Object*. Its shape, and its elements unless it has an
  /// owner, follow it in the same block.
  class Container final : public Object {
   public:
    static constexpr TypeIndex kType = TypeIndex::NDArray;

    DType dtype() const { return dtype_; }
    std::span<const int64_t> shape() const { return {tensor_.shape, static_cast<size_t>(tensor_.ndim)}; }
    int rank() const { return tensor_.ndim; }
    int64_t size() const { return size_; }
    size_t bytes() const { return static_cast<size_t>(size_) * size_of(dtype_); }
    void* data() const { return tensor_.data; }
    const ObjectRef& owner() const { return owner_; }

    /// Whether nothing but the caller's one reference can see the elements, so that they may be overwritten.
    bool is_sole_owner() const;

   private:
    friend class NDArray;
    Container(DType dtype, std::span<const int64_t> shape, int64_t size);

    DType dtype_;
    int64_t size_;
    ObjectRef owner_;  // Never a view itself, so views form no chains.
    DLTensor tensor_;
  };

  NDArray() = default;
  NDArray(std::nullptr_t) {}
  /// The checked downcast: `ref` must hold a tensor.
  explicit NDArray(ObjectRef ref) : ObjectRef(std::move(ref)) {
    if (!is<NDArray>()) bad_downcast(ObjectRef::get());
  }

  /// A tensor with unspecified elements.
  static NDArray empty(DType dtype, std::span<const int64_t> shape);
  static NDArray empty(DType dtype, std::initializer_list<int64_t> shape) {
    return empty(dtype, std::span(shape.begin(), shape.size()));
  }
  static NDArray zeros(DType dtype, std::span<const int64_t> shape);
  static NDArray zeros(DType dtype, std::initializer_list<int64_t> shape) {
    return zeros(dtype, std::span(shape.begin(), shape.size()));
  }
  /// A tensor holding a copy of the elements at `data`, which need not be aligned.
  static NDArray copy_of(DType dtype, std::span<const int64_t> shape, const void* data);

  /// A tensor over part of `storage`, which it keeps alive. The part must be in range and aligned to an
  /// element.
  static NDArray view(Ref<Storage> storage, size_t offset, DType dtype, std::span<const int64_t> shape);
  /// A tensor over memory that `owner` keeps alive; with a null owner, the caller does. It is never updated
  /// in place unless the owner is a tensor or a Storage of ours.
  static NDArray view(ObjectRef owner, const void* data, DType dtype, std::span<const int64_t> shape);

  Container* get() const { return static_cast<Container*>(ObjectRef::get()); }
  DType dtype() const { return get()->dtype(); }
  std::span<const int64_t> shape() const { return get()->shape(); }
  int rank() const { return get()->rank(); }
  /// The number of elements.
  int64_t size() const { return get()->size(); }
  size_t bytes() const { return get()->bytes(); }
  void* data() const { return get()->data(); }
  template <typename T>
  T* data_as() const {
    return static_cast<T*>(data());
  }
  const DLTensor& dl_tensor() const { return get()->tensor_; }

  /// What keeps the elements alive, or null if they are the tensor's own.
  const ObjectRef& owner() const { return get()->owner_; }
  bool is_sole_owner() const { return get()->is_sole_owner(); }

  /// The same elements, shared, under another shape of the same size.
  NDArray reshaped(std::span<const int64_t> shape) const;
  /// A tensor with its own copy of the elements.
  NDArray clone() const { return copy_of(dtype(), shape(), data()); }

 private:
  explicit NDArray(Container* adopted) : ObjectRef(adopt(adopted)) {}
};

/// As Relay writes the type: "float32" for a scalar, or "Tensor[(2, 3), float32]".
std::string format_tensor_type(DType dtype, std::span<const int64_t> shape);

}  // namespace relay
