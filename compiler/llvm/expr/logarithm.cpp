#include "compiler/llvm/expr/logarithm.h"

#include <numbers>

#include "compiler/llvm/expr/float_parts.h"
#include "compiler/llvm/expr/math.h"

namespace relay::compiler::codegen {

namespace {

/// From here on, sqrt(x^2 + 1) and sqrt(x^2 - 1) round to x, and soon the square would overflow.
constexpr double kSquareHidesOne = 0x1p30;

/// A positive finite number as 2^exponent * mantissa, with the mantissa from sqrt(1/2) to sqrt(2).
struct Decomposed {
  Value exponent;
  Value mantissa;

  explicit Decomposed(Value x) {
    const Value sqrt_half = float_bits(Value::number(x.dtype(), std::numbers::sqrt2 / 2));
    const Value subnormal = x < by_width(x, 0x1p-126, 0x1p-1022);
    const Value bits = float_bits(select(subnormal, x * 0x1p64, x));
    const Value shift = (bits - sqrt_half) >> mantissa_bits(x);
    mantissa = float_from_bits(bits - (shift << mantissa_bits(x)));
    // Few CPUs convert a vector of int64.
    const Value narrow = cast(DType::Int32, shift);
    exponent = cast(x.dtype(), select(subnormal, narrow - 64, narrow));
  }

  /// ln(mantissa), as 2 atanh(s).
  Value log_of_mantissa() const {
    const Value f = mantissa - 1;
    const Value s = f / (mantissa + 1);
    const Value square = s * s;
    const Value tail =
        square * polynomial(square, by_width<Coefficients>(
                                        f, {0.666667764, 0.399775373, 0.298718541},
                                        {0.666666666666667, 0.39999999999899505, 0.28571428625975487,
                                         0.2222221113479508, 0.18182889125261723, 0.15331721600556036,
                                         0.1461644968504345}));
    return multiply_add(s, tail - f, f);  // 2s is f - sf, and f is exact.
  }

  /// exponent * factor + rest, rounded about once.
  Value exponent_times(const SplitConstant& factor, Value rest) const {
    return multiply_add(exponent, factor.high, multiply_add(exponent, factor.low, rest));
  }
};

/// A logarithm of `x`: `ordinary` if x is positive and finite.
Value with_log_limits(Value x, Value ordinary) {
  const Value below_zero = select(x < 0, kFloatNan, x);
  const Value limit = select(x == 0, -kFloatInfinity, below_zero);
  const Value positive = x > 0;
  return select(positive & (x < kFloatInfinity), ordinary, limit);
}

/// ln(magnitude + root), given the amount by which that sum exceeds 1. A large magnitude equals its root.
Value log_of_sum_with_root(Value magnitude, Value excess) {
  const Value large = magnitude > kSquareHidesOne;
  const Value logarithm = inline_log1p(select(large, magnitude - 1, excess));
  return select(large, logarithm + std::numbers::ln2, logarithm);
}

/// 2^(y * log2(magnitude)). It works in float64 with Taylor series, so that exact powers come out exact.
Value power_of_magnitude(Value magnitude, Value y) {
  const Decomposed parts(magnitude);
  const Value mantissa = cast(DType::Float64, parts.mantissa);
  const Value s = (mantissa - 1) / (mantissa + 1);
  Coefficients atanh_series;
  for (int term = 1; term <= 13; term += 2) atanh_series.push_back(2 * std::numbers::log2e / term);
  const Value whole = cast(DType::Float64, with_log_limits(magnitude, parts.exponent));
  const Value logarithm = multiply_add(s, polynomial(s * s, atanh_series), whole);

  const Value exponent = clamp_float(logarithm * cast(DType::Float64, y), -200, 200);
  const Value rounded = exponent + rounder_for(exponent);
  Coefficients exp_series{1};
  for (int term = 1; term <= 9; ++term) exp_series.push_back(exp_series.back() * std::numbers::ln2 / term);
  const Value scale = float_from_bits((float_bits(rounded) + 1023) << 52);
  return cast(DType::Float32, polynomial(exponent - (rounded - rounder_for(exponent)), exp_series) * scale);
}

}  // namespace

Value inline_log(Value x) {
  const Decomposed parts(x);
  return with_log_limits(x, parts.exponent_times(ln2_for(x), parts.log_of_mantissa()));
}

Value inline_log2(Value x) {
  const Decomposed parts(x);
  return with_log_limits(x, multiply_add(parts.log_of_mantissa(), std::numbers::log2e, parts.exponent));
}

Value inline_log10(Value x) {
  const auto log10_of_2 = by_width<SplitConstant>(x, {0x1.344p-2, 0x1.3509f79fef312p-18},
                                                  {0x1.34413509f4p-2, 0x1.cff7988f8959bp-41});
  const Decomposed parts(x);
  return with_log_limits(x, parts.exponent_times(log10_of_2, parts.log_of_mantissa() * std::numbers::log10e));
}

Value inline_log1p(Value x) {
  const Value sum = x + 1;
  const Decomposed parts(sum);
  // To first order, this makes up for the rounding of the sum.
  const Value correction = (x - (sum - 1)) / sum;
  const Value result =
      with_log_limits(sum, parts.exponent_times(ln2_for(x), parts.log_of_mantissa() + correction));
  return select(sum == 1, x, result);
}

Value inline_asinh(Value x) {
  const Value magnitude = abs(x);
  const Value square = magnitude * magnitude;
  const Value excess = magnitude + square / (float_function(ExprKind::Sqrt, square + 1) + 1);
  return with_sign_of(x, log_of_sum_with_root(magnitude, excess));
}

Value inline_acosh(Value x) {
  const Value above = x - 1;
  const Value excess = above + float_function(ExprKind::Sqrt, multiply_add(above, above, above + above));
  const Value result = log_of_sum_with_root(x, excess);
  return select(x < 1, kFloatNan, result);
}

Value inline_atanh(Value x) {
  const Value magnitude = abs(x);
  const Value ratio = magnitude / (1 - magnitude);
  return with_sign_of(x, inline_log1p(ratio + ratio) * 0.5);
}

Value inline_power(Value x, Value y) {
  const Value magnitude = select((y == 0) | (abs(x) == 1), 1.0, power_of_magnitude(abs(x), y));
  // Every float32 from 2^24 on is an even integer.
  const Value small_y = clamp_float(y, -0x1p24, 0x1p24);
  const Value whole = truncate_in_range(DType::Int32, small_y);
  const Value is_whole = cast(DType::Float32, whole) == small_y;
  const Value is_odd = is_whole & ((whole & 1) != 0);
  const Value result = select(is_odd & (float_bits(x) < 0), -magnitude, magnitude);
  return select((x < 0) & (x > -kFloatInfinity) & ~is_whole, kFloatNan, result);
}

}  // namespace relay::compiler::codegen
