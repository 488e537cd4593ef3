#include "vm/elements.h"

#include <charconv>
#include <cmath>

#include "runtime/error.h"
#include "runtime/float16.h"

namespace relay {
namespace {

/// An integer or bool element, extended by its signedness.
int64_t integer_element(const NDArray& tensor, int64_t index) {
  const int width = size_of(tensor.dtype());
  int64_t bits = 0;
  std::memcpy(&bits, tensor.data_as<std::byte>() + (index * width), width);
  const int unused = 64 - (8 * width);
  return is_signed(tensor.dtype()) ? (bits << unused) >> unused : bits;
}

double round_to(DType dtype, double value) {
  switch (dtype) {
    case DType::Float16: return from_float16(to_float16(value));
    case DType::BFloat16: return from_bfloat16(to_bfloat16(value));
    case DType::Float32: return static_cast<float>(value);
    default: return value;
  }
}

double parse_double(const std::string& text) {
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

/// Readers parse a double and then round it, so that is the trip the digits must survive.
std::string shortest_digits(DType dtype, double value) {
  if (dtype == DType::Float32) {
    std::string text = fmt::format("{}", static_cast<float>(value));
    if (round_to(dtype, parse_double(text)) == value) return text;
  } else if (dtype != DType::Float64) {
    for (int digits = 1; digits <= 5; ++digits) {
      const double shorter = parse_double(fmt::format("{:.{}g}", value, digits));
      if (round_to(dtype, shorter) == value) return fmt::format("{}", shorter);
    }
  }
  return fmt::format("{}", value);
}

}  // namespace

double element_as_double(const NDArray& tensor, int64_t index) {
  switch (tensor.dtype()) {
    case DType::Float16: return from_float16(tensor.data_as<uint16_t>()[index]);
    case DType::BFloat16: return from_bfloat16(tensor.data_as<uint16_t>()[index]);
    case DType::Float32: return tensor.data_as<float>()[index];
    case DType::Float64: return tensor.data_as<double>()[index];
    case DType::UInt64: return static_cast<double>(tensor.data_as<uint64_t>()[index]);
    default: return static_cast<double>(integer_element(tensor, index));
  }
}

std::string format_element(const NDArray& tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::Bool) return integer_element(tensor, index) != 0 ? "true" : "false";
  if (is_signed(dtype)) return std::to_string(integer_element(tensor, index));
  if (is_unsigned(dtype)) return std::to_string(static_cast<uint64_t>(integer_element(tensor, index)));
  const double value = element_as_double(tensor, index);
  if (std::isnan(value)) return "nan";
  std::string text = shortest_digits(dtype, value);
  if (text.find_first_not_of("-0123456789") == std::string::npos) text += ".0";
  return text;
}

void set_float_element(const NDArray& tensor, int64_t index, double value) {
  switch (tensor.dtype()) {
    case DType::Float16: tensor.data_as<uint16_t>()[index] = to_float16(value); break;
    case DType::BFloat16: tensor.data_as<uint16_t>()[index] = to_bfloat16(value); break;
    case DType::Float32: tensor.data_as<float>()[index] = static_cast<float>(value); break;
    case DType::Float64: tensor.data_as<double>()[index] = value; break;
    default: internal_error("the tensor does not hold floats");
  }
}

void set_integer_element(const NDArray& tensor, int64_t index, uint64_t bits) {
  const int width = size_of(tensor.dtype());
  std::memcpy(tensor.data_as<std::byte>() + (index * width), &bits, width);
}

}  // namespace relay
