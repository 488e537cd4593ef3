#pragma once

// Exchanging tensors with other libraries.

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

/// A dense copy of the elements at `data`, whose strides are in elements and may be zero or negative.
NDArray gather_strided(DType dtype, std::span<const int64_t> shape, std::span<const int64_t> strides,
                       const void* data);

}  // namespace relay
