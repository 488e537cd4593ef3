#pragma once

// A Program to and from the FlatBuffers tables of a .rvm file. Tensors and libraries are kept apart from
// them.

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "vm/program.h"

namespace relay {

using Bytes = std::span<const std::byte>;

/// `offset_of` says where in the data section a tensor's or a library's bytes are.
std::string encode_tables(const Program& program, const std::function<uint64_t(Bytes)>& offset_of);

/// `tables` and `data`, the data section, lie in `file`, which the program's tensors keep alive. Libraries
/// must lie in the first `checked_bytes` of the data. Throws Error if the tables are malformed.
Program decode_tables(Bytes tables, Bytes data, size_t checked_bytes, const Ref<Storage>& file);

inline Bytes bytes_of(const NDArray& tensor) { return {tensor.data_as<const std::byte>(), tensor.bytes()}; }
inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

}  // namespace relay
