#include "compiler/llvm/expr/exponential.h"

#include <cmath>
#include <numbers>

#include "compiler/llvm/expr/float_parts.h"
#include "compiler/llvm/expr/math.h"

namespace relay::compiler::codegen {

namespace {

/// exp(x) as 2^n * (1 + fraction).
struct Exponential {
  Value rounded;  // n + rounder_for(x)
  Value n;
  Value fraction;

  explicit Exponential(Value x)
      : rounded(multiply_add(x, std::numbers::log2e, rounder_for(x))), n(rounded - rounder_for(x)) {
    const SplitConstant ln2 = ln2_for(x);
    const Value r = multiply_add(n, -ln2.low, multiply_add(n, -ln2.high, x));
    // For |r| up to ln(2) / 2.
    const Value tail = polynomial(
        r, by_width<Coefficients>(
               x, {0.500000006, 0.166665455, 0.0416662897, 0.00836634684, 0.00139460625},
               {0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333326141, 0.0013888888888883752,
                0.00019841269874800493, 2.4801587325533363e-05, 2.7557255425746435e-06,
                2.7557273661348637e-07, 2.510520637395701e-08, 2.0914679376583935e-09}));
    fraction = multiply_add(tail, r * r, r);
  }

  /// 2^(n + shift), which must be a normal number.
  Value scale(int shift) const {
    return float_from_bits((float_bits(rounded) + (shift + exponent_bias(n))) << mantissa_bits(n));
  }

  /// exp(x) * 2^shift, under the same condition.
  Value scaled(int shift) const {
    const Value power = scale(shift);
    return multiply_add(fraction, power, power);
  }
};

/// Below this, exp rounds to 0. Such lanes are replaced early, since underflow is slow on some CPUs.
double exp_underflow(Value x) { return by_width(x, -104.0, -746.0); }
/// Above this, exp overflows.
double exp_overflow(Value x) { return by_width(x, 89.0, 710.0); }

constexpr int kAvx512Bytes = 64;

bool has_scaling_instruction(Value x) {
  return current_target().has("avx512f") && x.lanes() * size_of(x.dtype()) % kAvx512Bytes == 0;
}

/// x * 2^n, for any whole n.
Value scale_by_instruction(Value x, Value n) {
  constexpr int kCurrentRounding = 4;
  const int lanes = kAvx512Bytes / size_of(x.dtype());
  const char* name = by_width(x, "llvm.x86.avx512.mask.scalef.ps.512", "llvm.x86.avx512.mask.scalef.pd.512");
  std::vector<Value> parts;
  for (int first = 0; first < x.lanes(); first += lanes) {
    const std::vector arguments{slice(x, first, lanes), slice(n, first, lanes), Value::zero(x.dtype(), lanes),
                                Value::integer(by_width(x, DType::Int16, DType::Int8), -1),
                                Value::integer(DType::Int32, kCurrentRounding)};
    parts.push_back(intrinsic(name, x.dtype(), lanes, arguments));
  }
  return concatenate(parts);
}

/// No one factor spans every n, so without that instruction there are two: 2^(n + shift) and 2^-shift.
int two_step_shift(Value x) { return by_width(x, 32, 64); }

/// Here the first factor's bits are those of 0, so no underflow slows anything that is replaced by this.
double two_step_floor(Value x) { return -(exponent_bias(x) + two_step_shift(x)) * std::numbers::ln2; }

Value exp_by_instruction(Value x) {
  const Value vanishes = x < exp_underflow(x);
  const Exponential e(select(vanishes, 0.0, x));
  return select(vanishes, 0.0, scale_by_instruction(e.fraction + 1, e.n));
}

/// exp(magnitude) / 2, which is finite a little further than exp is.
Value half_exp(Value magnitude) {
  return Exponential(min(exp_overflow(magnitude) + 1, magnitude)).scaled(-3) * 4;
}

}  // namespace

Value inline_exp(Value x) {
  const Value bounded = min(exp_overflow(x), x);
  if (has_scaling_instruction(x)) return exp_by_instruction(bounded);
  // The shift is negative for a positive x.
  const int shift = two_step_shift(x);
  const int64_t unit = int64_t{1} << mantissa_bits(x);
  const Value if_negative = (float_bits(x) >> (8 * size_of(x.dtype()) - 1)) & (2 * unit * shift);
  const Exponential e(max(two_step_floor(x), bounded));
  const Value first = float_from_bits(float_bits(e.scale(-shift)) + if_negative);
  const Value second = float_from_bits((exponent_bias(x) + shift) * unit - if_negative);
  return multiply_add(e.fraction, first, first) * second;
}

Value inline_exp_up_to_one(Value x) {
  if (has_scaling_instruction(x)) return exp_by_instruction(x);
  const int shift = two_step_shift(x);
  return Exponential(max(two_step_floor(x), x)).scaled(shift) * std::ldexp(1.0, -shift);
}

Value inline_expm1(Value x) {
  const Exponential e(clamp_float(x, by_width(x, -20.0, -40.0), exp_overflow(x)));
  const Value half_scale = e.scale(-1);
  const Value result = multiply_add(e.fraction, half_scale, half_scale - 0.5) * 2;
  return select(abs(x) < by_width(x, 0x1p-30, 0x1p-60), x, result);
}

Value inline_sigmoid(Value x) {
  const Value small = inline_exp_up_to_one(-abs(x));
  const Value numerator = select(x < 0, small, 1.0);
  return numerator / (small + 1);
}

Value inline_sinh(Value x) {
  const Value magnitude = abs(x);
  // Up to 1, where the two exponentials would cancel.
  const Value near =
      odd_series(magnitude, magnitude * magnitude,
                 by_width<Coefficients>(x, {0.166666666, 0.00833333968, 0.00019838102, 2.80628026e-06},
                                        {0.16666666666666666, 0.008333333333333299, 0.00019841269841324198,
                                         2.7557319191381816e-06, 2.5052117695907823e-08,
                                         1.6057679623801638e-10, 7.746178593018827e-13}));
  const Value half = half_exp(magnitude);
  const Value far = half - 0.25 / half;
  return with_sign_of(x, select(magnitude < 1, near, far));
}

Value inline_cosh(Value x) {
  const Value half = half_exp(abs(x));
  return half + 0.25 / half;
}

Value exp_of_nonpositive(Value x) {
  // At the bound n is -127, for which the scale's bits are those of 0.
  return Exponential(max(-88.0, x)).scaled(0);
}

}  // namespace relay::compiler::codegen
