#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace relay {

/// An element type. The values are stored in .rvm files. A bool is one byte, 0 or 1.
enum class DType : uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};
inline constexpr int kDTypeCount = 13;

constexpr bool is_signed(DType type) { return type >= DType::Int8 && type <= DType::Int64; }
constexpr bool is_unsigned(DType type) { return type >= DType::UInt8 && type <= DType::UInt64; }
constexpr bool is_integer(DType type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_float(DType type) { return type >= DType::Float16; }

/// Bytes per element.
constexpr int size_of(DType type) {
  constexpr int sizes[kDTypeCount] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return sizes[static_cast<int>(type)];
}

/// Relay's name for the type, such as "float32".
std::string_view to_string(DType type);
std::optional<DType> parse_dtype(std::string_view name);

}  // namespace relay
