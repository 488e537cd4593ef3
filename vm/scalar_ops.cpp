#include "vm/scalar_ops.h"

#include <fmt/core.h>

#include <bit>

#include "runtime/float16.h"
#include "vm/scalar_math.h"

namespace relay {
namespace {

Register integer_scalar(DType dtype, uint64_t bits) {
  return {canonical_bits(dtype, static_cast<int64_t>(bits)), tag_of(dtype)};
}

Register boolean(bool value) { return {value ? 1 : 0, tag_of(DType::Bool)}; }

double to_double(DType dtype, int64_t bits) {
  switch (dtype) {
    case DType::Float16: return from_float16(static_cast<uint16_t>(bits));
    case DType::BFloat16: return from_bfloat16(static_cast<uint16_t>(bits));
    case DType::Float32: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    default: return std::bit_cast<double>(bits);
  }
}

}  // namespace

Register float_scalar(DType dtype, double value) {
  switch (dtype) {
    case DType::Float16: return {to_float16(value), tag_of(dtype)};
    case DType::BFloat16: return {to_bfloat16(value), tag_of(dtype)};
    case DType::Float32: return {std::bit_cast<uint32_t>(static_cast<float>(value)), tag_of(dtype)};
    default: return {std::bit_cast<int64_t>(value), tag_of(dtype)};
  }
}

Register compute(UnaryOp op, Register x) {
  const DType dtype = x.dtype();
  if (is_float(dtype)) return float_scalar(dtype, scalar_math::compute_float(op, to_double(dtype, x.bits)));
  const auto bits = static_cast<uint64_t>(x.bits);
  switch (op) {
    case UnaryOp::Negate: return integer_scalar(dtype, -bits);
    case UnaryOp::Abs: return integer_scalar(dtype, is_signed(dtype) && x.bits < 0 ? -bits : bits);
    case UnaryOp::Not: return dtype == DType::Bool ? boolean(bits == 0) : integer_scalar(dtype, ~bits);
    default: return integer_scalar(dtype, 0);
  }
}

Register compute(BinaryOp op, Register a, Register b) {
  const DType dtype = a.dtype();
  const bool compares = op >= BinaryOp::Equal;
  if (is_float(dtype)) {
    const double x = to_double(dtype, a.bits);
    const double y = to_double(dtype, b.bits);
    return compares ? boolean(scalar_math::compare(op, x, y))
                    : float_scalar(dtype, scalar_math::compute_float(op, x, y));
  }
  const auto as = [&]<typename T>(T x, T y) {
    if (compares) return boolean(scalar_math::compare(op, x, y));
    return integer_scalar(dtype, scalar_math::compute_integer(op, x, y, uint64_t{8} * size_of(dtype)));
  };
  return is_signed(dtype) ? as(a.bits, b.bits)
                          : as(static_cast<uint64_t>(a.bits), static_cast<uint64_t>(b.bits));
}

Register convert(DType dtype, Register x) {
  const DType from = x.dtype();
  if (!is_float(from)) {
    const auto bits = static_cast<uint64_t>(x.bits);
    if (dtype == DType::Bool) return boolean(bits != 0);
    if (!is_float(dtype)) return integer_scalar(dtype, bits);
    return float_scalar(dtype, scalar_math::integer_to_float(from, dtype, x.bits));
  }
  const double value = to_double(from, x.bits);
  if (is_float(dtype)) return float_scalar(dtype, value);
  if (dtype == DType::Bool) return boolean(value != 0);
  return integer_scalar(dtype, scalar_math::float_to_integer(dtype, value));
}

std::string format_scalar(Register scalar) {
  const DType dtype = scalar.dtype();
  if (dtype == DType::Bool) return scalar.bits != 0 ? "True" : "False";
  if (is_signed(dtype)) return std::to_string(scalar.bits);
  if (is_unsigned(dtype)) return std::to_string(static_cast<uint64_t>(scalar.bits));
  const double value = to_double(dtype, scalar.bits);
  return dtype == DType::Float64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

}  // namespace relay
