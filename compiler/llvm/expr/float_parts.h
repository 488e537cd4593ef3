#pragma once

// What the inline functions of float32 and float64 share. Their coefficients are minimax or Chebyshev fits
// over the stated ranges. A NaN passes through min and max as their second operand.

#include <limits>
#include <vector>

#include "compiler/llvm/builder/value.h"

namespace relay::compiler::codegen {

inline constexpr double kFloatInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kFloatNan = std::numeric_limits<double>::quiet_NaN();

/// The coefficients of a polynomial, starting at the constant one.
using Coefficients = std::vector<double>;

/// `narrow` if `x` is a float32, and `wide` if it is a float64.
template <typename T>
T by_width(Value x, T narrow, T wide) {
  return x.dtype() == DType::Float32 ? narrow : wide;
}

inline int mantissa_bits(Value x) { return by_width(x, 23, 52); }
inline int exponent_bias(Value x) { return by_width(x, 127, 1023); }
/// Adding this rounds a small number to an integer, which then stands in the sum's low bits.
inline double rounder_for(Value x) { return by_width(x, 0x1.8p23, 0x1.8p52); }

/// A constant in two parts. The first has so few bits that its product with an exponent is exact.
struct SplitConstant {
  double high;
  double low;
};

inline SplitConstant ln2_for(Value x) {
  return by_width<SplitConstant>(x, {0x1.62e4p-1, 0x1.7f7d1cf79abcap-20},
                                 {0x1.62e42fefa2p-1, 0x1.9ef35793c7673p-41});
}

inline Value float_bits(Value x) { return bitcast(by_width(x, DType::Int32, DType::Int64), x); }
inline Value float_from_bits(Value bits) {
  return bitcast(bits.dtype() == DType::Int32 ? DType::Float32 : DType::Float64, bits);
}

inline Value clamp_float(Value x, double low, double high) { return min(high, max(low, x)); }

/// `magnitude`, whose sign bit is clear unless it is NaN, with the sign of `x`.
inline Value with_sign_of(Value x, Value magnitude) {
  return float_from_bits(float_bits(magnitude) |
                         (float_bits(x) & float_bits(Value::number(x.dtype(), -0.0))));
}

inline Value polynomial(Value x, const Coefficients& coefficients) {
  Value sum = Value::number(x.dtype(), coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = multiply_add(sum, x, coefficients[i]);
  return sum;
}

/// x + x^3 * P(x^2), given the square.
inline Value odd_series(Value x, Value square, const Coefficients& tail) {
  const Value factor = square * polynomial(square, tail);
  return multiply_add(x, factor, x);
}

}  // namespace relay::compiler::codegen
