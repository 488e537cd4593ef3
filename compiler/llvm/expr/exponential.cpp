#include "compiler/llvm/expr/exponential.h"

#include <bit>
#include <cmath>
#include <functional>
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

/// x * 2^floor(n), for any n, in the lanes that are `kept`, and 0 in the others.
Value scale_by_instruction(Value x, Value n, Value kept) {
  constexpr int kCurrentRounding = 4;
  const int lanes = kAvx512Bytes / size_of(x.dtype());
  const char* name = by_width(x, "llvm.x86.avx512.mask.scalef.ps.512", "llvm.x86.avx512.mask.scalef.pd.512");
  std::vector<Value> parts;
  for (int first = 0; first < x.lanes(); first += lanes) {
    const std::vector arguments{slice(x, first, lanes), slice(n, first, lanes), Value::zero(x.dtype(), lanes),
                                lane_bits(slice(kept, first, lanes)),
                                Value::integer(DType::Int32, kCurrentRounding)};
    parts.push_back(intrinsic(name, x.dtype(), lanes, arguments));
  }
  return concatenate(parts);
}

/// No one factor spans every n, so without that instruction there are two: 2^(n + shift) and 2^-shift.
int two_step_shift(Value x) { return by_width(x, 32, 64); }

/// Here the first factor's bits are those of 0, so no underflow slows anything that is replaced by this.
double two_step_floor(Value x) { return -(exponent_bias(x) + two_step_shift(x)) * std::numbers::ln2; }

/// The entries in a table of float32 that one instruction reads; 0 if there is no such instruction for `x`.
int table_entries(Value x) {
  if (x.dtype() != DType::Float32) return 0;
  return current_target().has("avx512f") ? 16 : current_target().has("avx2") ? 8 : 0;
}

/// exp(x) for one register, as 2^n * exp(r), where n is a whole number of steps of 1 / lanes. The fraction of
/// n picks from a table, and r is so small that a cubic serves.
struct TableExponential {
  Value rounded;  // Its low bits count the steps.
  Value n;
  Value r;

  explicit TableExponential(Value x) {
    const double rounder = rounder_for(x) / x.lanes();
    // The steps take up to 12 bits, which leaves 12 for this part of ln(2).
    constexpr double kHigh = 0x1.62ep-1;
    rounded = multiply_add(x, std::numbers::log2e, rounder);
    n = rounded - rounder;
    r = multiply_add(n, kHigh - std::numbers::ln2, multiply_add(n, -kHigh, x));
  }

  /// 2^(the fraction of n), as `adjusted` gives it for each step.
  Value look_up(const std::function<float(float power, int step)>& adjusted) const {
    const int lanes = r.lanes();
    Value table = Value::zero(DType::Float32, lanes);
    for (int step = 0; step < lanes; ++step) {
      const auto power = static_cast<float>(std::exp2(static_cast<double>(step) / lanes));
      table = insert(table, step, Value::number(DType::Float32, adjusted(power, step)));
    }
    return intrinsic(lanes == 16 ? "llvm.x86.avx512.permvar.sf.512" : "llvm.x86.avx2.permps", DType::Float32,
                     lanes, std::vector{table, float_bits(rounded)});
  }

  /// power * exp(r).
  Value completed(Value power) const {
    const Value growth = r * polynomial(r, {1, r.lanes() == 16 ? 0.5000162 : 0.5000648, 0.1666667});
    return multiply_add(growth, power, power);
  }
};

/// Every width takes the same steps, so that a number's exponential does not depend on its place in a row.
Value by_registers(Value x, const std::function<Value(Value)>& compute) {
  const int lanes = table_entries(x);
  std::vector<Value> parts;
  for (int first = 0; first < x.lanes(); first += lanes) {
    std::vector<int> picks;
    for (int lane = 0; lane < lanes; ++lane) picks.push_back((first + lane) % x.lanes());
    parts.push_back(compute(x.lanes() == 1 ? splat(x, lanes) : permute(x, x, picks)));
  }
  return slice(concatenate(parts), 0, x.lanes());
}

/// exp with AVX-512. Lanes below `least` give 0, without the delay of an underflow.
Value exp_by_wide_table(Value x, double least) {
  return by_registers(x, [&](Value part) {
    const TableExponential e(part);
    const Value power = e.look_up([](float entry, int /*step*/) { return entry; });
    return scale_by_instruction(e.completed(power), e.n, ~(part < least));
  });
}

/// exp(x) * 2^shift, which must be a normal number, or exactly 2^-127 to give 0.
Value shifted_exp(Value x, int shift) {
  if (table_entries(x) != 8) return Exponential(x).scaled(shift);
  // Moving the steps up to the exponent puts the last three in the fraction, so the table takes them off.
  constexpr int kStepBit = 20;
  return by_registers(x, [&](Value part) {
    const TableExponential e(part);
    const Value entry = e.look_up([&](float power, int step) {
      return std::bit_cast<float>(std::bit_cast<int32_t>(std::ldexp(power, shift)) - (step << kStepBit));
    });
    return e.completed(float_from_bits(float_bits(entry) + (float_bits(e.rounded) << kStepBit)));
  });
}

Value exp_by_instruction(Value x) {
  const Value vanishes = x < exp_underflow(x);
  const Exponential e(select(vanishes, 0.0, x));
  return scale_by_instruction(e.fraction + 1, e.n, ~vanishes);
}

/// exp(magnitude) / 2, which is finite a little further than exp is.
Value half_exp(Value magnitude) {
  return Exponential(min(exp_overflow(magnitude) + 1, magnitude)).scaled(-3) * 4;
}

}  // namespace

Value inline_exp(Value x) {
  const Value bounded = min(exp_overflow(x), x);
  if (table_entries(x) == 16) return exp_by_wide_table(bounded, exp_underflow(x));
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
  if (table_entries(x) == 16) return exp_by_wide_table(x, exp_underflow(x));
  if (has_scaling_instruction(x)) return exp_by_instruction(x);
  const int shift = two_step_shift(x);
  return shifted_exp(max(two_step_floor(x), x), shift) * std::ldexp(1.0, -shift);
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
  if (table_entries(x) == 16) return exp_by_wide_table(x, -87.7);
  // At the bound n is -127, for which the scale's bits are those of 0.
  return shifted_exp(max(-127 * std::numbers::ln2, x), 0);
}

}  // namespace relay::compiler::codegen
