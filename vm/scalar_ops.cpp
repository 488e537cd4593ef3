#include "vm/scalar_ops.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <limits>

#include "runtime/float16.h"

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

// Every float type computes in double. That has more than twice the digits of the others, so their sums,
// products, quotients and roots round as if computed directly.

double compute_float(UnaryOp op, double x) {
  switch (op) {
    case UnaryOp::Negate: return -x;
    case UnaryOp::Abs: return std::fabs(x);
    case UnaryOp::Not: return 0;
    case UnaryOp::Floor: return std::floor(x);
    case UnaryOp::Ceil: return std::ceil(x);
    case UnaryOp::Trunc: return std::trunc(x);
    case UnaryOp::RoundEven: return std::nearbyint(x);
    case UnaryOp::Sqrt: return std::sqrt(x);
    case UnaryOp::Exp: return std::exp(x);
    case UnaryOp::Expm1: return std::expm1(x);
    case UnaryOp::Log: return std::log(x);
    case UnaryOp::Log1p: return std::log1p(x);
    case UnaryOp::Log2: return std::log2(x);
    case UnaryOp::Log10: return std::log10(x);
    case UnaryOp::Sigmoid: return 1 / (1 + std::exp(-x));
    case UnaryOp::Tanh: return std::tanh(x);
    case UnaryOp::Erf: return std::erf(x);
    case UnaryOp::Sin: return std::sin(x);
    case UnaryOp::Cos: return std::cos(x);
    case UnaryOp::Tan: return std::tan(x);
    case UnaryOp::Asin: return std::asin(x);
    case UnaryOp::Acos: return std::acos(x);
    case UnaryOp::Atan: return std::atan(x);
    case UnaryOp::Sinh: return std::sinh(x);
    case UnaryOp::Cosh: return std::cosh(x);
    case UnaryOp::Asinh: return std::asinh(x);
    case UnaryOp::Acosh: return std::acosh(x);
    case UnaryOp::Atanh: return std::atanh(x);
  }
  return 0;
}

double compute_float(BinaryOp op, double a, double b) {
  switch (op) {
    case BinaryOp::Add: return a + b;
    case BinaryOp::Subtract: return a - b;
    case BinaryOp::Multiply: return a * b;
    case BinaryOp::Divide: return a / b;
    case BinaryOp::Remainder: return std::fmod(a, b);
    case BinaryOp::Min: return b < a || std::isnan(b) ? b : a;
    case BinaryOp::Max: return b > a || std::isnan(b) ? b : a;
    case BinaryOp::Power: return std::pow(a, b);
    default: return 0;
  }
}

template <typename T>
bool compare(BinaryOp op, T a, T b) {
  switch (op) {
    case BinaryOp::Equal: return a == b;
    case BinaryOp::NotEqual: return a != b;
    case BinaryOp::Less: return a < b;
    default: return a <= b;
  }
}

template <typename T>
uint64_t divide(BinaryOp op, T a, T b) {
  const bool wants_quotient = op == BinaryOp::Divide || op == BinaryOp::FloorDiv;
  if (b == 0) return wants_quotient ? 0 : a;
  if constexpr (std::is_signed_v<T>) {
    // The least value over -1 would trap.
    if (b == -1) return wants_quotient ? -static_cast<uint64_t>(a) : 0;
    const bool floors = op == BinaryOp::FloorDiv || op == BinaryOp::FloorMod;
    if (floors && a % b != 0 && (a < 0) != (b < 0)) return wants_quotient ? (a / b) - 1 : (a % b) + b;
  }
  return wants_quotient ? a / b : a % b;
}

/// T is int64_t or uint64_t, to which the operands have been extended from `width` bits.
template <typename T>
uint64_t compute_integer(BinaryOp op, T a, T b, uint64_t width) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (op) {
    case BinaryOp::Add: return x + y;
    case BinaryOp::Subtract: return x - y;
    case BinaryOp::Multiply: return x * y;
    case BinaryOp::Divide:
    case BinaryOp::Remainder:
    case BinaryOp::FloorDiv:
    case BinaryOp::FloorMod: return divide(op, a, b);
    case BinaryOp::Min: return a < b ? a : b;
    case BinaryOp::Max: return a > b ? a : b;
    case BinaryOp::And: return x & y;
    case BinaryOp::Or: return x | y;
    case BinaryOp::Xor: return x ^ y;
    case BinaryOp::ShiftLeft: return y < width ? x << y : 0;
    case BinaryOp::ShiftRight: return y < width ? a >> y : a >> 63 >> 1;
    default: return 0;
  }
}

template <typename T>
uint64_t saturate(double x) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(x)) return 0;
  if (x <= static_cast<double>(Limits::min())) return Limits::min();
  if (x >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<T>(x);
}

template <typename T>
Register integer_to_float(DType dtype, T x) {
  if (dtype == DType::Float64) return float_scalar(dtype, static_cast<double>(x));
  return float_scalar(dtype, static_cast<float>(x));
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
  if (is_float(dtype)) return float_scalar(dtype, compute_float(op, to_double(dtype, x.bits)));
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
    return compares ? boolean(compare(op, x, y)) : float_scalar(dtype, compute_float(op, x, y));
  }
  const auto as = [&]<typename T>(T x, T y) {
    if (compares) return boolean(compare(op, x, y));
    return integer_scalar(dtype, compute_integer(op, x, y, uint64_t{8} * size_of(dtype)));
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
    return is_signed(from) ? integer_to_float(dtype, x.bits) : integer_to_float(dtype, bits);
  }
  const double value = to_double(from, x.bits);
  if (is_float(dtype)) return float_scalar(dtype, value);
  switch (dtype) {
    case DType::Bool: return boolean(value != 0);
    case DType::Int64:
    case DType::UInt32: return integer_scalar(dtype, saturate<int64_t>(value));
    case DType::UInt64: return integer_scalar(dtype, saturate<uint64_t>(value));
    default: return integer_scalar(dtype, saturate<int32_t>(value));
  }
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
