#pragma once

// What each scalar operation means, on floats widened to double and integers extended to 64 bits. The caller
// rounds or wraps the result to its type. The VM, the compiler's folding and the interpreter share this.

#include <cmath>
#include <limits>

#include "vm/scalar_ops.h"

namespace relay::scalar_math {

// Every float type computes in double. That has more than twice the digits of the others, so their sums,
// products, quotients and roots round as if computed directly.

inline double compute_float(UnaryOp op, double x) {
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

inline double compute_float(BinaryOp op, double a, double b) {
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

/// As `convert`, to an integer type that is not bool.
inline uint64_t float_to_integer(DType to, double x) {
  if (to == DType::UInt64) return saturate<uint64_t>(x);
  return to == DType::Int64 || to == DType::UInt32 ? saturate<int64_t>(x) : saturate<int32_t>(x);
}

/// Through float32 for every type but float64, as in a kernel.
inline double integer_to_float(DType from, DType to, int64_t x) {
  const auto as = [to](auto value) -> double {
    return to == DType::Float64 ? static_cast<double>(value) : static_cast<float>(value);
  };
  return from == DType::UInt64 ? as(static_cast<uint64_t>(x)) : as(x);
}

}  // namespace relay::scalar_math
