// Arithmetic, comparisons, logic and activations, element by element.

#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/ops/common.h"
#include "compiler/tir/is_nan.h"

namespace relay::compiler {
namespace {

using Unary = std::function<Expr(const Expr&)>;
using Binary = std::function<Expr(const Expr&, const Expr&)>;

Op& add_unary(OpTable& ops, const char* name, Operands operands, const Unary& rule) {
  return ops.add(name, 1).elementwise(operands, [rule](Scalars x, const Attrs&) { return rule(x[0]); });
}

Op& add_binary(OpTable& ops, const char* name, Operands operands, const Binary& rule) {
  return ops.add(name, 2).elementwise(operands, [rule](Scalars x, const Attrs&) { return rule(x[0], x[1]); });
}

Unary unary_of(ExprKind kind) {
  return [kind](const Expr& x) { return unary(kind, x); };
}

Binary binary_of(ExprKind kind) {
  return [kind](const Expr& x, const Expr& y) { return binary(kind, x, y); };
}

Unary rounding(Unary rule) {
  return [rule = std::move(rule)](const Expr& x) { return is_float(x.dtype()) ? rule(x) : x; };
}

Binary division(ExprKind of_integers, Binary of_floats) {
  return [of_integers, of_floats = std::move(of_floats)](const Expr& x, const Expr& y) {
    if (is_float(x.dtype())) return of_floats(x, y);
    return check(y != 0, binary(of_integers, x, y), "integer division by zero");
  };
}

Expr truncated_quotient(const Expr& x, const Expr& y) { return unary(ExprKind::Trunc, x / y); }

/// The number in `dtype`, or the nearest that an integer type has.
Expr saturated(DType dtype, double number) {
  if (is_float(dtype)) return Expr::number(dtype, number);
  const double limit = std::ldexp(1.0, 8 * size_of(dtype) - (is_signed(dtype) ? 1 : 0));
  if (number >= limit) return Expr::highest(dtype);
  if (number <= (is_signed(dtype) ? -limit : 0)) return Expr::lowest(dtype);
  return Expr::number(dtype, number);
}

Value power(Builder& b, const Values& args, const Attrs&) {
  const Value x = args[0];
  const DType dtype = b.dtype(x);
  expect_float(dtype, "operands");
  expect_same_type(dtype, b.dtype(args[1]), "operands");
  const bool single = product(b.shape(args[1])) == 1 && b.rank(args[1]) <= b.rank(x);
  const auto known = single ? b.known_numbers(args[1]) : std::nullopt;
  if (!known) return b.call("prim.power", args);

  const double exponent = known->front();
  const auto times = [&](Value left, Value right) { return b.call("multiply", {left, right}); };
  if (exponent == 1) return x;
  if (exponent == 2) return times(x, x);
  if (exponent == 0.5) return b.call("prim.half_power", {x});
  if (exponent == -0.5) return b.call("divide", {b.scalar(dtype, 1), b.call("prim.half_power", {x})});
  if (exponent == -1) return b.call("divide", {b.scalar(dtype, 1), x});
  if (exponent != 3 && exponent != 4) return b.call("prim.power", args);
  const Value wide = widen(b, x);
  const Value square = times(wide, wide);
  return core::cast(b, times(square, exponent == 3 ? wide : square), dtype);
}

void define_functions(OpTable& ops) {
  using enum ExprKind;
  const auto function = [&](const char* name, ExprKind kind, std::string_view result) {
    add_unary(ops, name, Operands::Float, unary_of(kind)).describes("x", fmt::format("Gives {}.", result));
  };
  function("sqrt", Sqrt, "the square root");
  function("exp", Exp, "e to the power `x`");
  function("log", Log, "the natural logarithm");
  function("log2", Log2, "the logarithm to base 2");
  function("log10", Log10, "the logarithm to base 10");
  function("tanh", Tanh, "the hyperbolic tangent");
  function("sigmoid", Sigmoid, "`1 / (1 + exp(-x))`");
  function("erf", Erf, "the error function");
  function("sin", Sin, "the sine of an angle in radians");
  function("cos", Cos, "the cosine of an angle in radians");
  function("tan", Tan, "the tangent of an angle in radians");
  function("asin", Asin, "the inverse sine, in radians");
  function("acos", Acos, "the inverse cosine, in radians");
  function("atan", Atan, "the inverse tangent, in radians");
  function("sinh", Sinh, "the hyperbolic sine");
  function("cosh", Cosh, "the hyperbolic cosine");
  function("asinh", Asinh, "the inverse hyperbolic sine");
  function("acosh", Acosh, "the inverse hyperbolic cosine");
  function("atanh", Atanh, "the inverse hyperbolic tangent");
  function("fast_exp", Exp, "the same as `exp`");
  function("fast_erf", Erf, "the same as `erf`");
  function("fast_tanh", Tanh, "the same as `tanh`");
  add_unary(ops, "rsqrt", Operands::Float, [](const Expr& x) {
    return 1.0 / sqrt(x);
  }).describes("x", "Gives `1 / sqrt(x)`.");

  add_unary(ops, "floor", Operands::Any, rounding(unary_of(Floor)))
      .describes("x", "Rounds down to a whole number.");
  add_unary(ops, "ceil", Operands::Any, rounding(unary_of(Ceil)))
      .describes("x", "Rounds up to a whole number.");
  add_unary(ops, "trunc", Operands::Any, rounding(unary_of(Trunc)))
      .describes("x", "Rounds towards zero to a whole number.");
  add_unary(ops, "round", Operands::Any, rounding(round_away))
      .describes("x", "Rounds to the nearest whole number.")
      .warns(
          "A half goes away from zero, so 2.5 gives 3. `onnx.round` rounds it to even, as NumPy and ONNX "
          "do.");

  add_unary(ops, "negative", Operands::Numeric, unary_of(Negate)).describes("x", "Gives `-x`.");
  add_unary(ops, "abs", Operands::Numeric, unary_of(Abs)).describes("x", "Gives the absolute value.");
  add_unary(ops, "sign", Operands::Numeric, [](const Expr& x) {
    return select(x > 0, Expr::integer(x.dtype(), 1), select(x < 0, Expr::integer(x.dtype(), -1), x));
  }).describes("x", "Gives -1, 0 or 1 by the sign of `x`; NaN stays NaN.");
}

void define_arithmetic(OpTable& ops) {
  using enum ExprKind;
  const auto numeric = [&](const char* name, const Binary& rule) -> Op& {
    return add_binary(ops, name, Operands::Numeric, rule);
  };
  numeric("add", binary_of(Add)).describes("x, y", "Gives `x + y`.");
  numeric("subtract", binary_of(Subtract)).describes("x, y", "Gives `x - y`.");
  add_binary(ops, "multiply", Operands::Any, [](const Expr& x, const Expr& y) {
    return x.dtype() == DType::Bool ? x && y : x * y;
  }).describes("x, y", "Gives `x * y`, which for bool is true where both are.");
  numeric("divide", division(Divide, binary_of(Divide)))
      .describes("x, y", "Gives `x / y`.")
      .warns("Integers give an integer, rounded towards zero, so -7 / 2 is -3. `floor_divide` rounds down.");
  numeric("mod", division(Remainder, binary_of(Remainder)))
      .describes("x, y", "Gives the remainder of `x / y`, with the quotient rounded towards zero.")
      .warns(
          "The result has the sign of `x`, as in C. `floor_mod` gives that of `y`, as NumPy's `mod` does.");
  numeric("trunc_divide", division(Divide, truncated_quotient))
      .describes("x, y", "Gives `x / y`, rounded towards zero.");
  numeric("trunc_mod",
          division(Remainder, [](const Expr& x, const Expr& y) { return x - truncated_quotient(x, y) * y; }))
      .describes("x, y", "Gives `x - trunc_divide(x, y) * y`.");
  numeric("floor_divide", division(FloorDiv, [](const Expr& x, const Expr& y) { return floor(x / y); }))
      .describes("x, y", "Gives `x / y`, rounded down.");
  numeric("floor_mod", division(FloorMod, [](const Expr& x, const Expr& y) { return x - floor(x / y) * y; }))
      .describes("x, y", "Gives `x - floor_divide(x, y) * y`, which has the sign of `y`.");
  add_binary(ops, "maximum", Operands::Any, binary_of(Max))
      .describes("x, y", "Gives the greater of each pair of elements.");
  add_binary(ops, "minimum", Operands::Any, binary_of(Min))
      .describes("x, y", "Gives the lesser of each pair of elements.");
  add_binary(ops, "prim.power", Operands::Float, binary_of(Power))
      .describes("base, exponent", "Raises floats to a power, with no shortcut for a constant exponent.");
  // Unlike a square root, this is positive for -0 and for minus infinity.
  add_unary(ops, "prim.half_power", Operands::Float,
            [](const Expr& x) { return abs(select(x == Expr::lowest(x.dtype()), x, sqrt(x))); })
      .describes("x",
                 "Raises to the power 0.5, which unlike `sqrt` is positive for -0 and for minus infinity.");
  ops.add("power", 2)
      .describes("base, exponent", "Raises `base` to the power `exponent`.")
      .warns("It takes only floats. `onnx.power` takes integers too.")
      .alike_from(0)
      .decomposes(power);
}

void define_logic(OpTable& ops) {
  using enum ExprKind;
  add_binary(ops, "equal", Operands::Any, binary_of(Equal)).describes("x, y", "Gives `x == y`.");
  add_binary(ops, "not_equal", Operands::Any, binary_of(NotEqual)).describes("x, y", "Gives `x != y`.");
  add_binary(ops, "less", Operands::Any, binary_of(Less)).describes("x, y", "Gives `x < y`.");
  add_binary(ops, "less_equal", Operands::Any, binary_of(LessEqual)).describes("x, y", "Gives `x <= y`.");
  add_binary(ops, "greater", Operands::Any, [](const Expr& x, const Expr& y) {
    return x > y;
  }).describes("x, y", "Gives `x > y`.");
  add_binary(ops, "greater_equal", Operands::Any, [](const Expr& x, const Expr& y) {
    return x >= y;
  }).describes("x, y", "Gives `x >= y`.");

  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  add_unary(ops, "isnan", Operands::Any, is_nan).describes("x", "Tells which elements are NaN.");
  add_unary(ops, "isinf", Operands::Any, [](const Expr& x) {
    return is_float(x.dtype()) ? abs(x) == kInfinity : false;
  }).describes("x", "Tells which elements are infinite, of either sign.");
  add_unary(ops, "isfinite", Operands::Any, [](const Expr& x) {
    return is_float(x.dtype()) ? abs(x) < kInfinity : true;
  }).describes("x", "Tells which elements are neither infinite nor NaN.");

  add_unary(ops, "logical_not", Operands::Bool, unary_of(Not))
      .describes("x", "Is true where the bool `x` is false.");
  add_binary(ops, "logical_and", Operands::Bool, binary_of(And))
      .describes("x, y", "Is true where both bools are.");
  add_binary(ops, "logical_or", Operands::Bool, binary_of(Or))
      .describes("x, y", "Is true where at least one of the bools is.");
  add_binary(ops, "logical_xor", Operands::Bool, binary_of(Xor))
      .describes("x, y", "Is true where exactly one of the bools is.");
  add_unary(ops, "bitwise_not", Operands::IntegerOrBool, unary_of(Not))
      .describes("x", "Inverts each bit of an integer or a bool.");
  add_binary(ops, "bitwise_and", Operands::IntegerOrBool, binary_of(And))
      .describes("x, y", "Keeps the bits that are set in both operands.");
  add_binary(ops, "bitwise_or", Operands::IntegerOrBool, binary_of(Or))
      .describes("x, y", "Keeps the bits that are set in either operand.");
  add_binary(ops, "bitwise_xor", Operands::IntegerOrBool, binary_of(Xor))
      .describes("x, y", "Keeps the bits that are set in exactly one operand.");
  add_binary(ops, "left_shift", Operands::Integer, binary_of(ShiftLeft))
      .describes("x, places", "Shifts the bits of an integer to the left.");
  add_binary(ops, "right_shift", Operands::Integer, binary_of(ShiftRight))
      .describes("x, places", "Shifts the bits of an integer to the right; a signed one keeps its sign.");

  ops.add("where", 3)
      .describes("condition, x, y", "Gives `x` where `condition` is true, and `y` elsewhere.")
      .alike_from(1)
      .elementwise(Operands::Mixed, [](Scalars x, const Attrs&) {
        expect_same_type(x[1].dtype(), x[2].dtype(), "two choices");
        return select(x[0], x[1], x[2]);
      });
}

void define_activations(OpTable& ops) {
  add_unary(ops, "nn.relu", Operands::Numeric, [](const Expr& x) {
    return max(x, 0);
  }).describes("x", "Gives `max(x, 0)`.");
  add_unary(ops, "hardswish", Operands::Float, [](const Expr& x) {
    return x * clamp(x + 3, 0, 6) / 6;
  }).describes("x", "Gives `x * min(max(x + 3, 0), 6) / 6`.");
  ops.add("nn.leaky_relu", 1)
      .describes("x", "Gives `x` where it is positive, and `alpha * x` elsewhere.")
      .warns("`alpha` is 0.25 by default, where ONNX and PyTorch have 0.01.")
      .attr("alpha", 0.25)
      .elementwise(Operands::Float, [](Scalars x, const Attrs& attrs) {
        return select(x[0] > 0, x[0], x[0] * attrs.number("alpha"));
      });
  ops.add("nn.prelu", 2)
      .describes("x, slope",
                 "Gives `x` where it is positive, and `slope * x` elsewhere, with one slope in all or one "
                 "for each index of `axis`.")
      .alike_from(0)
      .attr("axis", 1)
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        const Value x = args[0];
        const Value slope = along_axis(b, args[1], b.shape(x), attrs.integer("axis"));
        return b.call("where", {with_number(b, "greater", x, 0), x, b.call("multiply", {x, slope})});
      });
  ops.add("clip", 1)
      .describes("x", "Limits each element to the range from `a_min` to `a_max`.")
      .attr("a_min")
      .attr("a_max")
      .elementwise(Operands::Numeric, [](Scalars x, const Attrs& attrs) {
        const DType dtype = x[0].dtype();
        return max(min(x[0], saturated(dtype, attrs.number("a_max"))),
                   saturated(dtype, attrs.number("a_min")));
      });
}

void define_conversions(OpTable& ops) {
  ops.add("cast_like", 2)
      .describes("data, like", "Converts `data` to the element type of `like`.")
      .decomposes([](Builder& b, const Values& args, const Attrs&) {
        return core::cast(b, args[0], b.dtype(args[1]));
      });
  ops.add("reinterpret", 1)
      .describes("data", "Reads the bits of each element as `dtype`, which must have the same size.")
      .attr("dtype")
      .elementwise(Operands::Numeric, [](Scalars x, const Attrs& attrs) {
        const DType dtype = attrs.dtype("dtype");
        if (dtype == DType::Bool || size_of(dtype) != size_of(x[0].dtype())) {
          fail("cannot read the bits of {} as {}", to_string(x[0].dtype()), to_string(dtype));
        }
        return bitcast(dtype, x[0]);
      });

  const auto identity = [&](const char* name) -> Op& {
    return ops.add(name, 1)
        .describes("data", "Gives `data` unchanged.")
        .decomposes([](Builder&, const Values& args, const Attrs&) { return args[0]; });
  };
  for (const char* name : {"copy", "annotation.stop_fusion", "annotation.checkpoint",
                           "annotation.bitpack_start", "annotation.bitpack_end", "annotation.with_funcid"}) {
    identity(name);
  }
  identity("annotation.cast_hint").attr("dtype", "");
  identity("annotation.compiler_begin").attr("compiler", "");
  identity("annotation.compiler_end").attr("compiler", "");
  identity("device_copy").attr("src_virtual_device", std::nullopt).attr("dst_virtual_device", std::nullopt);
  identity("on_device")
      .attr("virtual_device", std::nullopt)
      .attr("constrain_result", false)
      .attr("constrain_body", true);
  ops.add("nn.dropout", 1)
      .describes("data", "Gives (`data`, a mask of ones), since nothing is dropped in inference.")
      .warns("The result is a pair: write `nn.dropout(%x).0`.")
      .attr("rate", 0.5)
      .decomposes([](Builder& b, const Values& args, const Attrs&) {
        return b.tuple({args[0], core::full(b, b.dtype(args[0]), b.shape(args[0]), 1)});
      });
}

}  // namespace

void define_elementwise_ops(OpTable& ops) {
  define_functions(ops);
  define_arithmetic(ops);
  define_logic(ops);
  define_activations(ops);
  define_conversions(ops);
}

}  // namespace relay::compiler
