// Elementwise operators of ONNX that Relay lacks, or gives another meaning. Defaults are ONNX's.

#include <numbers>

#include "compiler/ir/op.h"

namespace relay::compiler {
namespace {

using Formula = Expr (*)(const Expr& x, const Attrs& attrs);

/// A formula of several steps, which rounds only once for 16-bit floats.
Op& add_activation(OpTable& ops, std::string name, Formula formula) {
  return ops.add(std::move(name), 1).elementwise(Operands::Float, [formula](Scalars x, const Attrs& attrs) {
    const DType dtype = x[0].dtype();
    return cast(dtype, formula(dtype == DType::Float64 ? x[0] : cast(DType::Float32, x[0]), attrs));
  });
}

Expr expm1(const Expr& x) { return unary(ExprKind::Expm1, x); }

Expr softplus(const Expr& x) { return max(x, 0.0) + unary(ExprKind::Log1p, exp(-abs(x))); }

/// The chance that a standard normal variable is below `x`.
Expr normal_distribution(const Expr& x) {
  if (x.dtype() == DType::Float64) return (erf(x * (1 / std::numbers::sqrt2)) + 1.0) * 0.5;
  // In float32, 1 + erf keeps only three digits at -4. This polynomial, highest power first, fits the 16th
  // root of both tails' sum. The relative error is 3e-6 up to 3, and 2e-4 up to 7, where a tail is 1e-12.
  constexpr double kCoefficients[] = {
      1.1741348e-09,  -5.45735955e-08, 1.11985848e-06, -1.00588591e-05, -2.97753503e-06,
      0.000618079231, -0.00132503449,  -0.0186411744,  -0.0498690878,   1};
  const Expr distance = abs(x);
  Expr both = Expr::number(x.dtype(), kCoefficients[0]);
  for (size_t i = 1; i < std::size(kCoefficients); ++i) both = both * distance + kCoefficients[i];
  for (int i = 0; i < 4; ++i) both = both * both;
  const Expr tail = select(distance > 7.0, 0.0, both * 0.5);
  return select(x < 0.0, tail, 1.0 - tail);
}

Expr gelu(const Expr& x, const Attrs& attrs) {
  if (!attrs.flag("tanh")) return x * normal_distribution(x);
  constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * 0.5 * (tanh((x + x * x * x * 0.044715) * kRootOfTwoOverPi) + 1.0);
}

/// By repeated squaring, exact unless the power overflows. A negative exponent gives the truncated
/// reciprocal.
Expr integer_power(const Expr& base, const Expr& exponent) {
  const Expr one = Expr::integer(base.dtype(), 1);
  const Expr wide = cast(DType::Int64, exponent);
  const auto factor = [&](const Expr& square, int bit) {
    return select((wide & (int64_t{1} << bit)) != 0, square, one);
  };
  // Any base but 0, 1 and -1 has overflowed by the power of 64, and for these the higher bits count as one.
  constexpr int kBits = 6;
  Expr result = one;
  Expr square = base;
  for (int bit = 0; bit < kBits; ++bit) {
    result = result * factor(square, bit);
    square = square * square;
  }
  result = result * select(wide >= (1 << kBits), square, one);
  return select(wide < 0, select(abs(base) == one, factor(base, 0), 0), result);
}

Expr mixed_power(Scalars x, const Attrs&) {
  const DType dtype = x[0].dtype();
  if (dtype == DType::Bool || x[1].dtype() == DType::Bool) fail("cannot take bool operands");
  if (is_float(dtype)) {
    // float32 would round a large odd exponent to an even one.
    const bool is_exponent_wide = x[1].dtype() != DType::Float32 && size_of(x[1].dtype()) >= 4;
    const DType wide = is_exponent_wide ? DType::Float64 : widened(dtype);
    return cast(dtype, pow(cast(wide, x[0]), cast(wide, x[1])));
  }
  if (is_integer(x[1].dtype())) return integer_power(x[0], x[1]);
  return cast(dtype, pow(cast(DType::Float64, x[0]), cast(DType::Float64, x[1])));
}

/// Has the divisor's sign. Unlike x - floor(x / y) * y, it is exact, and takes an infinite divisor.
Expr float_floor_mod(Scalars x, const Attrs&) {
  const Expr rest = x[0] % x[1];
  const Expr is_negative = x[1] < 0.0;
  const Expr zero = select(is_negative, Expr::number(rest.dtype(), -0.0), Expr::number(rest.dtype(), 0.0));
  return select(rest == 0.0, zero, select((rest < 0.0) == is_negative, rest, rest + x[1]));
}

}  // namespace

void define_activation_ops(OpTable& ops) {
  add_activation(ops, "onnx.celu",
                 [](const Expr& x, const Attrs& attrs) {
                   return max(x, 0.0) + min(expm1(x / attrs.number("alpha")) * attrs.number("alpha"), 0.0);
                 })
      .describes("x", "Gives `max(x, 0) + min(alpha * (exp(x / alpha) - 1), 0)`.")
      .attr("alpha", 1.0);
  add_activation(
      ops, "onnx.elu",
      [](const Expr& x, const Attrs& attrs) { return select(x < 0.0, expm1(x) * attrs.number("alpha"), x); })
      .describes("x", "Gives `alpha * (exp(x) - 1)` where `x` is negative, and `x` elsewhere.")
      .attr("alpha", 1.0);
  add_activation(ops, "onnx.selu",
                 [](const Expr& x, const Attrs& attrs) {
                   return select(x < 0.0, expm1(x) * attrs.number("alpha"), x) * attrs.number("gamma");
                 })
      .describes("x", "Gives `gamma` times `onnx.elu(x)` with this `alpha`.")
      .attr("alpha", 1.67326319217681884765625)
      .attr("gamma", 1.05070102214813232421875);
  add_activation(ops, "onnx.hard_sigmoid",
                 [](const Expr& x, const Attrs& attrs) {
                   return clamp(x * attrs.number("alpha") + attrs.number("beta"), 0.0, 1.0);
                 })
      .describes("x", "Gives `alpha * x + beta`, clipped to the range from 0 to 1.")
      .attr("alpha", 0.2)
      .attr("beta", 0.5);
  add_activation(ops, "onnx.hard_swish", [](const Expr& x, const Attrs&) {
    return x * clamp(x * (1.0 / 6) + 0.5, 0.0, 1.0);
  }).describes("x", "Gives `x` times `x / 6 + 0.5`, with that factor clipped to the range from 0 to 1.");
  add_activation(ops, "onnx.swish",
                 [](const Expr& x, const Attrs& attrs) { return x * sigmoid(x * attrs.number("alpha")); })
      .describes("x", "Gives `x * sigmoid(alpha * x)`, which is SiLU when `alpha` is 1.")
      .attr("alpha", 1.0);
  add_activation(ops, "onnx.thresholded_relu",
                 [](const Expr& x, const Attrs& attrs) { return select(x > attrs.number("alpha"), x, 0.0); })
      .describes("x", "Gives `x` where it exceeds `alpha`, and 0 elsewhere.")
      .attr("alpha", 1.0);
  add_activation(ops, "onnx.softplus", [](const Expr& x, const Attrs&) {
    return softplus(x);
  }).describes("x", "Gives `log(1 + exp(x))`, without overflow.");
  add_activation(ops, "onnx.softsign", [](const Expr& x, const Attrs&) {
    return x / (abs(x) + 1.0);
  }).describes("x", "Gives `x / (1 + abs(x))`.");
  add_activation(ops, "onnx.mish", [](const Expr& x, const Attrs&) {
    return x * tanh(softplus(x));
  }).describes("x", "Gives `x * tanh(log(1 + exp(x)))`.");
  add_activation(ops, "onnx.gelu", gelu)
      .describes("x", "Gives `x * (1 + erf(x / sqrt(2))) / 2`, or with `tanh=True` its usual approximation.")
      .attr("tanh", false);
  add_activation(ops, "onnx.expm1", [](const Expr& x, const Attrs&) {
    return expm1(x);
  }).describes("x", "Gives `exp(x) - 1`, accurately near 0.");
  add_activation(ops, "onnx.log1p", [](const Expr& x, const Attrs&) {
    return unary(ExprKind::Log1p, x);
  }).describes("x", "Gives `log(1 + x)`, accurately near 0.");
  add_activation(ops, "onnx.round", [](const Expr& x, const Attrs&) {
    return round_even(x);
  }).describes("x", "Rounds to the nearest whole number, and a half to the even one.");

  ops.add("onnx.shrink", 1)
      .describes("x", "Gives `x + bias` below `-lambd`, `x - bias` above `lambd`, and 0 between them.")
      .attr("bias", 0.0)
      .attr("lambd", 0.5)
      .elementwise(Operands::Numeric, [](Scalars x, const Attrs& attrs) {
        const Expr value = cast(
            size_of(x[0].dtype()) < 4 || x[0].dtype() == DType::Float32 ? DType::Float32 : DType::Float64,
            x[0]);
        const double limit = attrs.number("lambd");
        const double bias = attrs.number("bias");
        return cast(x[0].dtype(),
                    select(value < -limit, value + bias, select(value > limit, value - bias, 0.0)));
      });
  // NaN stays NaN.
  ops.add("onnx.is_infinite", 1)
      .describes("x", "Tells which elements are infinite, with a sign that the attributes allow.")
      .attr("negative", true)
      .attr("positive", true)
      .elementwise(Operands::Float, [](Scalars x, const Attrs& attrs) {
        return (Expr(attrs.flag("negative")) && x[0] == Expr::lowest(x[0].dtype())) ||
               (Expr(attrs.flag("positive")) && x[0] == Expr::highest(x[0].dtype()));
      });
  ops.add("onnx.floor_mod", 2)
      .describes("x, y", "Gives the exact remainder of two floats, with the sign of `y`.")
      .elementwise(Operands::Float, float_floor_mod);
  // The exponent may have any type; the result has the base's.
  ops.add("onnx.power", 2)
      .describes(
          "base, exponent",
          "Raises to a power, in the type of `base`; each operand may be of any integer or float type.")
      .elementwise(Operands::Mixed, mixed_power);
}

}  // namespace relay::compiler
