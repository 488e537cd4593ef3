#pragma once

// What the readers behind tensor_file.h share. Their Errors leave naming the file to the caller.

#include "runtime/tensor_file.h"

namespace relay {

std::vector<NamedTensor> parse_npz(const Ref<Storage>& file, const TensorFilter& wanted);
std::vector<NamedTensor> parse_params(const Ref<Storage>& file, const TensorFilter& wanted);
std::vector<NamedTensor> parse_safetensors(const Ref<Storage>& file, const TensorFilter& wanted);

/// Fills the buffer with a stream's next bytes.
using ByteSource = std::function<void(void* buffer, size_t bytes)>;

/// Reads a .npy stream of `size` bytes, and never asks `read` for more.
NDArray parse_npy(const ByteSource& read, size_t size);

/// What precedes the elements in a .npy file.
std::string npy_header(const NDArray& tensor);

/// Throws unless a tensor of this type and shape takes exactly `bytes`.
void check_tensor_bytes(DType dtype, std::span<const int64_t> shape, size_t bytes);

/// A tensor of the little-endian `elements`: a view where they lie aligned in `file`, which may be null, and
/// otherwise a copy.
NDArray stored_tensor(const Ref<Storage>& file, std::string_view elements, DType dtype,
                      std::span<const int64_t> shape);

/// Other programs take any byte but zero as true; our kernels need 1.
void normalize_bools(const NDArray& tensor);

}  // namespace relay
