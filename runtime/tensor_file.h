#pragma once

// Files of tensors: NumPy's .npy and .npz, TVM's .params, and .safetensors. Every Error names the file.

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/ndarray.h"

namespace relay {

/// The highest rank that a file may declare, which is NumPy's limit too.
inline constexpr size_t kMaxFileRank = 64;

struct NamedTensor {
  std::string name;
  NDArray tensor;
};

/// Chooses tensors by name. It sees every name, in order; what it rejects may be of any type.
using TensorFilter = std::function<bool(const std::string& name)>;

/// Whether the path ends in .npz, .params or .safetensors.
bool holds_named_tensors(std::string_view path);

/// Reads a .npz, .params or .safetensors file, by its extension, in the file's order. The tensors may be
/// read-only views of one copy of the file.
std::vector<NamedTensor> read_tensors(const std::string& path, const TensorFilter& wanted = {});

/// Reads versions 1 to 3, in either byte order and either axis order. NumPy has no bfloat16: it saves
/// ml_dtypes' as two raw bytes ("V2"), and so do we.
NDArray read_npy(const std::string& path);

/// The same, from a file's bytes. The caller adds the place to an Error.
NDArray parse_npy(std::string_view bytes);

void write_npy(const std::string& path, const NDArray& tensor);

/// The same tensors give the same bytes.
void write_npz(const std::string& path, std::span<const NamedTensor> tensors);

/// Reads one tensor as TVM serialises it in .params files and in Relay text's metadata, and removes it from
/// the front of `bytes`. The caller adds the place to an Error.
NDArray read_tensor_record(std::string_view& bytes);

}  // namespace relay
