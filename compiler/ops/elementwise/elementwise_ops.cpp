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

void add_unary(OpTable& ops, const char* name, Operands operands, const Unary& rule) {
  ops.add(name, 1).elementwise(operands, [rule](Scalars x, const Attrs&) { return rule(x[0]); });
}

void add_binary(OpTable& ops, const char* name, Operands operands, const Binary& rule) {
  ops.add(name, 2).elementwise(operands, [rule](Scalars x, const Attrs&) { return rule(x[0], x[1]); });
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
  const std::pair<const char*, ExprKind> functions[] = {
      {"sqrt", Sqrt},    {"exp", Exp},         {"log", Log},     {"log2", Log2},   {"log10", Log10},
      {"tanh", Tanh},    {"sigmoid", Sigmoid}, {"erf", Erf},     {"sin", Sin},     {"cos", Cos},
      {"tan", Tan},      {"asin", Asin},       {"acos", Acos},   {"atan", Atan},   {"sinh", Sinh},
      {"cosh", Cosh},    {"asinh", Asinh},     {"acosh", Acosh}, {"atanh", Atanh}, {"fast_exp", Exp},
      {"fast_erf", Erf}, {"fast_tanh", Tanh}};
  for (const auto& [name, kind] : functions) add_unary(ops, name, Operands::Float, unary_of(kind));
  add_unary(ops, "rsqrt", Operands::Float, [](const Expr& x) { return 1.0 / sqrt(x); });

  add_unary(ops, "floor", Operands::Any, rounding(unary_of(Floor)));
  add_unary(ops, "ceil", Operands::Any, rounding(unary_of(Ceil)));
  add_unary(ops, "trunc", Operands::Any, rounding(unary_of(Trunc)));
  add_unary(ops, "round", Operands::Any, rounding(round_away));

  add_unary(ops, "negative", Operands::Numeric, unary_of(Negate));
  add_unary(ops, "abs", Operands::Numeric, unary_of(Abs));
  add_unary(ops, "sign", Operands::Numeric, [](const Expr& x) {
    return select(x > 0, Expr::integer(x.dtype(), 1), select(x < 0, Expr::integer(x.dtype(), -1), x));
  });
}

void define_arithmetic(OpTable& ops) {
  using enum ExprKind;
  const auto numeric = [&](const char* name, const Binary& rule) {
    add_binary(ops, name, Operands::Numeric, rule);
  };
  numeric("add", binary_of(Add));
  numeric("subtract", binary_of(Subtract));
  add_binary(ops, "multiply", Operands::Any,
             [](const Expr& x, const Expr& y) { return x.dtype() == DType::Bool ? x && y : x * y; });
  numeric("divide", division(Divide, binary_of(Divide)));
  numeric("mod", division(Remainder, binary_of(Remainder)));
  numeric("trunc_divide", division(Divide, truncated_quotient));
  numeric("trunc_mod",
          division(Remainder, [](const Expr& x, const Expr& y) { return x - truncated_quotient(x, y) * y; }));
  numeric("floor_divide", division(FloorDiv, [](const Expr& x, const Expr& y) { return floor(x / y); }));
  numeric("floor_mod", division(FloorMod, [](const Expr& x, const Expr& y) { return x - floor(x / y) * y; }));
  add_binary(ops, "maximum", Operands::Any, binary_of(Max));
  add_binary(ops, "minimum", Operands::Any, binary_of(Min));
  add_binary(ops, "prim.power", Operands::Float, binary_of(Power));
  // Unlike a square root, this is positive for -0 and for minus infinity.
  add_unary(ops, "prim.half_power", Operands::Float,
            [](const Expr& x) { return abs(select(x == Expr::lowest(x.dtype()), x, sqrt(x))); });
  ops.add("power", 2).alike_from(0).decomposes(power);
}

void define_logic(OpTable& ops) {
  using enum ExprKind;
  add_binary(ops, "equal", Operands::Any, binary_of(Equal));
  add_binary(ops, "not_equal", Operands::Any, binary_of(NotEqual));
  add_binary(ops, "less", Operands::Any, binary_of(Less));
  add_binary(ops, "less_equal", Operands::Any, binary_of(LessEqual));
  add_binary(ops, "greater", Operands::Any, [](const Expr& x, const Expr& y) { return x > y; });
  add_binary(ops, "greater_equal", Operands::Any, [](const Expr& x, const Expr& y) { return x >= y; });

  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  add_unary(ops, "isnan", Operands::Any, is_nan);
  add_unary(ops, "isinf", Operands::Any,
            [](const Expr& x) { return is_float(x.dtype()) ? abs(x) == kInfinity : false; });
  add_unary(ops, "isfinite", Operands::Any,
            [](const Expr& x) { return is_float(x.dtype()) ? abs(x) < kInfinity : true; });

  add_unary(ops, "logical_not", Operands::Bool, unary_of(Not));
  add_binary(ops, "logical_and", Operands::Bool, binary_of(And));
  add_binary(ops, "logical_or", Operands::Bool, binary_of(Or));
  add_binary(ops, "logical_xor", Operands::Bool, binary_of(Xor));
  add_unary(ops, "bitwise_not", Operands::IntegerOrBool, unary_of(Not));
  add_binary(ops, "bitwise_and", Operands::IntegerOrBool, binary_of(And));
  add_binary(ops, "bitwise_or", Operands::IntegerOrBool, binary_of(Or));
  add_binary(ops, "bitwise_xor", Operands::IntegerOrBool, binary_of(Xor));
  add_binary(ops, "left_shift", Operands::Integer, binary_of(ShiftLeft));
  add_binary(ops, "right_shift", Operands::Integer, binary_of(ShiftRight));

  ops.add("where", 3).alike_from(1).elementwise(Operands::Mixed, [](Scalars x, const Attrs&) {
    expect_same_type(x[1].dtype(), x[2].dtype(), "two choices");
    return select(x[0], x[1], x[2]);
  });
}

void define_activations(OpTable& ops) {
  add_unary(ops, "nn.relu", Operands::Numeric, [](const Expr& x) { return max(x, 0); });
  add_unary(ops, "hardswish", Operands::Float, [](const Expr& x) { return x * clamp(x + 3, 0, 6) / 6; });
  ops.add("nn.leaky_relu", 1)
      .attr("alpha", 0.25)
      .elementwise(Operands::Float, [](Scalars x, const Attrs& attrs) {
        return select(x[0] > 0, x[0], x[0] * attrs.number("alpha"));
      });
  ops.add("nn.prelu", 2).attr("axis", 1).decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
    const Value x = args[0];
    const Value slope = along_axis(b, args[1], b.shape(x), attrs.integer("axis"));
    return b.call("where", {with_number(b, "greater", x, 0), x, b.call("multiply", {x, slope})});
  });
  ops.add("clip", 1).attr("a_min").attr("a_max").elementwise(Operands::Numeric, [](Scalars x,
                                                                                   const Attrs& attrs) {
    const DType dtype = x[0].dtype();
    return max(min(x[0], saturated(dtype, attrs.number("a_max"))), saturated(dtype, attrs.number("a_min")));
  });
}

void define_conversions(OpTable& ops) {
  ops.add("cast_like", 2).decomposes([](Builder& b, const Values& args, const Attrs&) {
    return core::cast(b, args[0], b.dtype(args[1]));
  });
  ops.add("reinterpret", 1).attr("dtype").elementwise(Operands::Numeric, [](Scalars x, const Attrs& attrs) {
    const DType dtype = attrs.dtype("dtype");
    if (dtype == DType::Bool || size_of(dtype) != size_of(x[0].dtype())) {
      fail("cannot read the bits of {} as {}", to_string(x[0].dtype()), to_string(dtype));
    }
    return bitcast(dtype, x[0]);
  });

  const auto identity = [&](const char* name) -> Op& {
    return ops.add(name, 1).decomposes([](Builder&, const Values& args, const Attrs&) { return args[0]; });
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
  ops.add("nn.dropout", 1).attr("rate", 0.5).decomposes([](Builder& b, const Values& args, const Attrs&) {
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
