#include "compiler/llvm/expr/math.h"

#include <limits>
#include <numbers>

#include "compiler/llvm/builder/control.h"

// The float32 coefficients below are minimax fits over the stated ranges, each good to 2e-8 or better. A NaN
// passes through min and max as their second operand.

namespace relay::compiler::codegen {

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e4p-1;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

/// Adding one of these rounds a small number to an integer, which then stands in the sum's low bits.
constexpr double kRounder32 = 0x1.8p23;
constexpr double kRounder64 = 0x1.8p52;

Value bits_of(Value x) { return bitcast(x.dtype() == DType::Float32 ? DType::Int32 : DType::Int64, x); }
Value float_of(Value bits) {
  return bitcast(bits.dtype() == DType::Int32 ? DType::Float32 : DType::Float64, bits);
}
Value clamp(Value x, double low, double high) { return min(high, max(low, x)); }

/// The coefficients start at the constant one.
Value polynomial(Value x, const std::vector<double>& coefficients) {
  Value sum = Value::number(x.dtype(), coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = multiply_add(sum, x, coefficients[i]);
  return sum;
}

Value call_for_each_lane(std::string name, const std::vector<Value>& arguments) {
  const DType dtype = arguments[0].dtype();
  if (dtype == DType::Float32) name += 'f';
  const Variable result(arguments[0]);
  loop(arguments[0].lanes(), [&](Value lane) {
    std::vector<Value> scalars;
    for (const Value& argument : arguments) scalars.push_back(extract(argument, lane));
    const Value value = call_library(name, dtype, scalars);
    result.set(insert(result.get(), lane, value));
  });
  return result.get();
}

/// exp(x) as 2^n * (1 + fraction).
struct Exponential {
  Value rounded;  // n + kRounder32
  Value fraction;

  explicit Exponential(Value x) : rounded(multiply_add(x, std::numbers::log2e, kRounder32)) {
    const Value n = rounded - kRounder32;
    const Value r = multiply_add(n, -kLn2Low, multiply_add(n, -kLn2High, x));
    // For |r| up to ln(2) / 2.
    const Value tail = polynomial(r, {0.500000006, 0.166665455, 0.0416662897, 0.00836634684, 0.00139460625});
    fraction = multiply_add(tail, r * r, r);
  }

  /// 2^(n + shift), which must be a normal number.
  Value scale(Value shift) const { return float_of((bits_of(rounded) + (shift + 127)) << 23); }
};

/// Below this, exp rounds to 0. Such lanes are replaced early, since underflow is slow on some CPUs.
constexpr double kExpUnderflow = -104;

Value exp32(Value x) {
  const Value vanishes = x < kExpUnderflow;
  const Exponential e(select(vanishes, 0.0, min(89.0, x)));
  // n runs from -150 to 128, which no one factor spans.
  const Value negative = x < 0;
  const Value scale = e.scale(select(negative, Value::integer(DType::Int32, 32), -32));
  const Value rest = select(negative, Value::number(DType::Float32, 0x1p-32), 0x1p32);
  return select(vanishes, 0.0, multiply_add(e.fraction, scale, scale) * rest);
}

Value expm1_32(Value x) {
  const Exponential e(clamp(x, -20, 89));
  const Value half_scale = e.scale(-1);
  return select(abs(x) < 0x1p-30, x, multiply_add(e.fraction, half_scale, half_scale - 0.5) * 2);
}

Value sigmoid32(Value x) {
  const Value exponent = -abs(x);
  const Value vanishes = exponent < kExpUnderflow;
  const Exponential e(select(vanishes, 0.0, exponent));
  const Value small = select(vanishes, 0.0, multiply_add(e.fraction, 0x1p-32, 0x1p-32) * e.scale(32));
  return select(x < 0, small, 1.0) / (small + 1);
}

/// x * P(s) / Q(s), where s is x * x or `limit` if that is less. Past the limit this grows beyond 1, so the
/// clamp gives exactly -1 or 1.
Value odd_saturating(Value x, double limit, const std::vector<double>& p, const std::vector<double>& q) {
  const Value square = min(limit, x * x);
  const Value numerator = x * polynomial(square, p);
  return clamp(numerator / polynomial(square, q), -1, 1);
}

Value tanh32(Value x) {
  return odd_saturating(x, 81, {0.999999979, 0.133810249, 0.00349558724, 2.06090692e-05, 1.33546457e-08},
                        {1, 0.467143404, 0.0258769787, 0.000328563343, 7.77655134e-07});
}

Value erf32(Value x) {
  return odd_saturating(
      x, 15.5, {1.12837914, 0.191050288, 0.0528197764, 0.00378951445, 0.000284761971, 2.03632146e-06},
      {1, 0.502646614, 0.114362442, 0.015017428, 0.00116711751, 3.7943298e-05});
}

/// A positive finite float32 as 2^exponent * mantissa, with the mantissa from sqrt(1/2) to sqrt(2).
struct Decomposed {
  Value exponent;
  Value mantissa;

  explicit Decomposed(Value x) {
    constexpr int kSqrtHalfBits = 0x3f3504f3;
    const Value subnormal = x < 0x1p-126;
    const Value bits = bits_of(select(subnormal, x * 0x1p24, x));
    const Value shift = (bits - kSqrtHalfBits) >> 23;
    mantissa = float_of(bits - (shift << 23));
    exponent = cast(DType::Float32, select(subnormal, shift - 24, shift));
  }

  /// ln(mantissa), as 2 atanh(s).
  Value log_of_mantissa() const {
    const Value f = mantissa - 1;
    const Value s = f / (mantissa + 1);
    const Value square = s * s;
    const Value tail = square * polynomial(square, {0.666667764, 0.399775373, 0.298718541});
    return multiply_add(s, tail - f, f);  // 2s is f - sf, and f is exact.
  }
};

/// A logarithm of `x`: `ordinary` if x is positive and finite.
Value with_log_limits(Value x, Value ordinary) {
  const Value limit = select(x == 0, -kInfinity, select(x < 0, kNan, x));
  return select((x > 0) & (x < kInfinity), ordinary, limit);
}

Value log32(Value x) {
  const Decomposed parts(x);
  const Value low = multiply_add(parts.exponent, kLn2Low, parts.log_of_mantissa());
  return with_log_limits(x, multiply_add(parts.exponent, kLn2High, low));
}

Value log2_32(Value x) {
  const Decomposed parts(x);
  return with_log_limits(x, multiply_add(parts.log_of_mantissa(), std::numbers::log2e, parts.exponent));
}

Value log1p32(Value x) {
  const Value sum = x + 1;
  // The quotient makes up for the rounding of the sum.
  const Value corrected = log32(sum) * (x / (sum - 1));
  return select((sum == 1) | (x == kInfinity), x, corrected);
}

Value sine_or_cosine32(ExprKind kind, Value x) {
  // pi / 2 in two parts. The product of the first with fewer than 2^20 quarter turns is exact.
  constexpr double kQuarterHigh = 0x1.921fb544p0;
  constexpr double kQuarterLow = 0x1.0b4611a626331p-34;
  const Value wide = cast(DType::Float64, x);
  const Value rounded = multiply_add(wide, 2 / std::numbers::pi, kRounder64);
  const Value turns = rounded - kRounder64;
  const Value r =
      cast(DType::Float32, multiply_add(turns, -kQuarterLow, multiply_add(turns, -kQuarterHigh, wide)));

  // For |r| up to pi / 4.
  const Value square = r * r;
  const Value sine = r * polynomial(square, {1, -0.166666549, 0.00833217796, -0.000195172729});
  const Value cosine = polynomial(square, {1, -0.499999997, 0.0416666233, -0.00138867635, 2.43904176e-05});
  const Value quadrant = cast(DType::Int32, bits_of(rounded)) + (kind == ExprKind::Cos ? 1 : 0);
  const Value near = float_of(bits_of(select((quadrant & 1) == 0, sine, cosine)) ^ ((quadrant & 2) << 30));

  const Value far = abs(x) > 1e6;
  return choose(
      any_lane(far), [&] { return select(far, call_for_each_lane(std::string(to_string(kind)), {x}), near); },
      [&] { return near; });
}

/// 2^(y * log2(magnitude)). It works in float64 with Taylor series, so that exact powers come out exact.
Value power_of_magnitude32(Value magnitude, Value y) {
  const Decomposed parts(magnitude);
  const Value mantissa = cast(DType::Float64, parts.mantissa);
  const Value s = (mantissa - 1) / (mantissa + 1);
  std::vector<double> atanh_series;
  for (int term = 1; term <= 13; term += 2) atanh_series.push_back(2 * std::numbers::log2e / term);
  const Value whole = cast(DType::Float64, with_log_limits(magnitude, parts.exponent));
  const Value logarithm = multiply_add(s, polynomial(s * s, atanh_series), whole);

  const Value exponent = clamp(logarithm * cast(DType::Float64, y), -200, 200);
  const Value rounded = exponent + kRounder64;
  std::vector<double> exp_series{1};
  for (int term = 1; term <= 9; ++term) exp_series.push_back(exp_series.back() * std::numbers::ln2 / term);
  const Value scale = float_of((bits_of(rounded) + 1023) << 52);
  return cast(DType::Float32, polynomial(exponent - (rounded - kRounder64), exp_series) * scale);
}

Value power32(Value x, Value y) {
  const Value magnitude = select((y == 0) | (abs(x) == 1), 1.0, power_of_magnitude32(abs(x), y));
  // Every float32 from 2^24 on is an even integer.
  const Value small_y = clamp(y, -0x1p24, 0x1p24);
  const Value whole = truncate_in_range(DType::Int32, small_y);
  const Value is_whole = cast(DType::Float32, whole) == small_y;
  const Value is_odd = is_whole & ((whole & 1) != 0);
  const Value result = select(is_odd & (bits_of(x) < 0), -magnitude, magnitude);
  return select((x < 0) & (x > -kInfinity) & ~is_whole, kNan, result);
}

}  // namespace

Value float_function(ExprKind kind, Value x) {
  const auto instruction = [&](std::string_view name) {
    return intrinsic(name, x.dtype(), x.lanes(), {&x, 1});
  };
  switch (kind) {
    case ExprKind::Floor: return instruction("llvm.floor");
    case ExprKind::Ceil: return instruction("llvm.ceil");
    case ExprKind::Trunc: return instruction("llvm.trunc");
    case ExprKind::RoundEven: return instruction("llvm.roundeven");
    case ExprKind::Sqrt: return instruction("llvm.sqrt");
    default: break;
  }
  if (x.dtype() == DType::Float32) {
    switch (kind) {
      case ExprKind::Exp: return exp32(x);
      case ExprKind::Expm1: return expm1_32(x);
      case ExprKind::Log: return log32(x);
      case ExprKind::Log1p: return log1p32(x);
      case ExprKind::Log2: return log2_32(x);
      case ExprKind::Sigmoid: return sigmoid32(x);
      case ExprKind::Tanh: return tanh32(x);
      case ExprKind::Erf: return erf32(x);
      case ExprKind::Sin:
      case ExprKind::Cos: return sine_or_cosine32(kind, x);
      default: break;
    }
  }
  if (kind == ExprKind::Sigmoid) {
    const Value small = float_function(ExprKind::Exp, -abs(x));
    return select(x < 0, small, 1.0) / (small + 1);
  }
  return call_for_each_lane(std::string(to_string(kind)), {x});
}

Value power(Value base, Value exponent) {
  const int lanes = std::max(base.lanes(), exponent.lanes());
  if (base.dtype() == DType::Float32) return power32(base, exponent);
  return call_for_each_lane("pow", {splat(base, lanes), splat(exponent, lanes)});
}

Value exp_of_nonpositive(Value x) {
  // At the bound n is -127, for which the scale's bits are those of 0.
  const Exponential e(max(-88.0, x));
  const Value scale = e.scale(0);
  return multiply_add(e.fraction, scale, scale);
}

}  // namespace relay::compiler::codegen
