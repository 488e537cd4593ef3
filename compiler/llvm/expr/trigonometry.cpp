#include "compiler/llvm/expr/trigonometry.h"

#include <numbers>

#include "compiler/llvm/expr/float_parts.h"
#include "compiler/llvm/expr/math.h"

namespace relay::compiler::codegen {

namespace {

constexpr double kQuarterTurn = std::numbers::pi / 2;

/// asin(|x|) up to 1/2. Beyond that, where the curve grows steep, half of acos(|x|).
struct Arcsine {
  Value is_steep;
  Value angle;

  explicit Arcsine(Value x) {
    const Value magnitude = abs(x);
    is_steep = magnitude > 0.5;
    const Value half_rest = multiply_add(magnitude, -0.5, 0.5);
    const Value square = select(is_steep, half_rest, magnitude * magnitude);
    const Value sine = select(is_steep, float_function(ExprKind::Sqrt, half_rest), magnitude);
    angle =
        odd_series(sine, square,
                   by_width<Coefficients>(
                       x, {0.166666724, 0.0749885507, 0.0450013801, 0.0265545422, 0.0380850236},
                       {0.16666666666666669, 0.07499999999998433, 0.04464285714635543, 0.030381944138531247,
                        0.02237217294214989, 0.017352392720869973, 0.013971212973552933, 0.011479177415184902,
                        0.010322814350185798, 0.005457506718640282, 0.017400879442694216,
                        -0.014851887071247485, 0.028757851367421747}));
  }
};

}  // namespace

Value inline_circular(ExprKind kind, Value x) {
  // The product of the first part with fewer than 2^20 quarter turns is exact.
  constexpr SplitConstant kQuarter{0x1.921fb544p0, 0x1.0b4611a626331p-34};
  const Value wide = cast(DType::Float64, x);
  const Value rounded = multiply_add(wide, 1 / kQuarterTurn, rounder_for(wide));
  const Value turns = rounded - rounder_for(wide);
  const Value r =
      cast(DType::Float32, multiply_add(turns, -kQuarter.low, multiply_add(turns, -kQuarter.high, wide)));

  // For |r| up to pi / 4.
  const Value square = r * r;
  const Value sine = r * polynomial(square, {1, -0.166666549, 0.00833217796, -0.000195172729});
  const Value cosine = polynomial(square, {1, -0.499999997, 0.0416666233, -0.00138867635, 2.43904176e-05});
  const Value quadrant = cast(DType::Int32, float_bits(rounded)) + (kind == ExprKind::Cos ? 1 : 0);
  const Value is_even = (quadrant & 1) == 0;
  const Value leading = select(is_even, sine, cosine);
  if (kind == ExprKind::Tan) return leading / select(is_even, cosine, -sine);
  return float_from_bits(float_bits(leading) ^ ((quadrant & 2) << 30));
}

Value inline_asin(Value x) {
  const Arcsine arc(x);
  return with_sign_of(x, select(arc.is_steep, multiply_add(arc.angle, -2, kQuarterTurn), arc.angle));
}

Value inline_acos(Value x) {
  const Arcsine arc(x);
  const Value angle = with_sign_of(x, arc.angle);
  const Value steep = multiply_add(angle, 2, select(x < 0, std::numbers::pi, Value::zero(x.dtype())));
  return select(arc.is_steep, steep, kQuarterTurn - angle);
}

Value inline_atan(Value x) {
  const Value magnitude = abs(x);
  const Value inverts = magnitude > 1;
  const Value tangent = select(inverts, 1 / magnitude, magnitude);
  // For a tangent up to 1.
  const Value angle = odd_series(
      tangent, tangent * tangent,
      by_width<Coefficients>(
          x,
          {-0.333333317, 0.199997393, -0.142785687, 0.110337641, -0.0865688043, 0.0625016944, -0.035871539,
           0.0135077714, -0.00238699732},
          {-0.3333333333333333,    0.19999999999999554,  -0.14285714285648404,   0.11111111107234799,
           -0.09090908969557403,   0.07692305354678655,  -0.06666636435777692,   0.05882074956371294,
           -0.05261265735709454,   0.04752086773576656,  -0.04308119655330471,   0.03872640214042631,
           -0.033750132001619707,  0.027567942297344637, -0.02023870698639347,   0.012756172907694256,
           -0.00657568334415167,   0.002622977891906075, -0.0007518472526973774, 0.0001368724853148112,
           -1.1832505417555595e-05}));
  return with_sign_of(x, select(inverts, kQuarterTurn - angle, angle));
}

}  // namespace relay::compiler::codegen
