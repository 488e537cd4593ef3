// qnn's conversions and elementwise operators, which round exactly as TVM's do.

#include <cmath>

#include "compiler/ops/common.h"
#include "compiler/ops/quantized/quantized.h"
#include "compiler/ops/saturate.h"
#include "compiler/ops/window/relay_forms.h"

namespace relay::compiler {
namespace {

/// A real number is scale * (integer - zero). Each has one element, or one for each index of `axis`.
struct Quantization {
  Value scale;
  Value zero;
  int64_t axis = -1;
};

Value spread(Builder& b, Value values, DType dtype, Value x, int64_t axis) {
  return along_axis(b, core::cast(b, values, dtype), b.shape(x), axis);
}

Value centered(Builder& b, Value x, const Quantization& q, DType dtype = DType::Int32) {
  expect_integer(b.dtype(x), "data");
  return b.call("subtract", {core::cast(b, x, dtype), spread(b, q.zero, dtype, x, q.axis)});
}

/// A scale or a zero point, as `quantize` and `dequantize` take it.
Value scalar_or_vector(Builder& b, Value values, DType dtype, Value x, int64_t axis) {
  const Value checked = spread(b, values, dtype, x, axis);
  return b.rank(checked) == 0 ? checked : flatten(b, core::cast(b, values, dtype));
}

Value quantize(Builder& b, Value x, const Quantization& q, DType dtype) {
  expect_float(b.dtype(x), "data");
  expect_usable_scale(b, q.scale, "the result's scale");
  x = widen(b, x);
  const DType real = b.dtype(x);
  if (is_integer(dtype) && size_of(dtype) <= 2 && is_integer(b.dtype(q.zero))) {
    return b.call(op_of(CoreOp::Quantize),
                  {x, scalar_or_vector(b, q.scale, real, x, q.axis),
                   scalar_or_vector(b, q.zero, b.dtype(q.zero), x, q.axis)},
                  {{"axis", q.axis}, {"out_dtype", dtype}, {"rounding", "away"}});
  }
  // Biases are quantised to int32, which `quantize` does not write.
  const Value steps = b.call("round", {b.call("divide", {x, spread(b, q.scale, real, x, q.axis)})});
  return saturate(b, b.call("add", {steps, spread(b, q.zero, real, x, q.axis)}), dtype);
}

Value dequantize(Builder& b, Value x, const Quantization& q) {
  expect_integer(b.dtype(x), "data");
  expect_usable_scale(b, q.scale, "the data's scale");
  return b.call(
      op_of(CoreOp::Dequantize),
      {size_of(b.dtype(x)) < 4 ? x : to_int32(b, x), scalar_or_vector(b, q.scale, DType::Float32, x, q.axis),
       scalar_or_vector(b, q.zero, DType::Int32, x, q.axis)},
      {{"axis", q.axis}});
}

/// x * multiplier * 2^(shift - 31), rounded: halves go up, or else away from zero.
Expr fixed_point_product(const Expr& x, const Expr& multiplier, const Expr& shift, bool away_from_zero) {
  const Expr exact = (to_int64(x) << max(shift, 0)) * multiplier;
  const Expr places = min(31 - min(shift, 0), 63);
  const Expr half = Expr(1) << (places - 1);
  return cast(DType::Int32, (exact + (away_from_zero ? select(exact < 0, half - 1, half) : half)) >> places);
}

// A float64 as a multiplier of 31 bits and a shift, read from its bits so that scales may be run-time values.
constexpr int kFractionBits = 52;
constexpr int kDroppedBits = kFractionBits - 30;

Expr rounded_bits(const Expr& number) {
  return (bitcast(DType::Int64, abs(number)) + (int64_t{1} << (kDroppedBits - 1))) >> kDroppedBits;
}

Expr multiplier_of(Scalars x, const Attrs&) {
  if (x[0].dtype() != DType::Float64) fail("needs float64");
  const Expr size = (rounded_bits(x[0]) & ((1 << 30) - 1)) | (1 << 30);
  return select(x[0] > 0, size, select(x[0] < 0, -size, 0));
}

Expr shift_of(Scalars x, const Attrs&) {
  if (x[0].dtype() != DType::Float64) fail("needs float64");
  return (rounded_bits(x[0]) >> 30) - 1022;
}

/// An int32 tensor times float64 factors, in fixed point.
Value rescale(Builder& b, Value x, Value factors, bool away_from_zero = false) {
  if (b.known_numbers(factors) == std::vector{1.0}) return x;
  return b.call("prim.fixed_point",
                {x, b.call("prim.multiplier_of", {factors}), b.call("prim.shift_of", {factors})},
                {{"away_from_zero", away_from_zero}});
}

Value scale_ratio(Builder& b, Value x, const Quantization& from, const Quantization& to) {
  expect_usable_scale(b, from.scale, "the data's scale");
  expect_usable_scale(b, to.scale, "the result's scale");
  return b.call("divide", {spread(b, from.scale, DType::Float64, x, from.axis),
                           as_scalar(b, to.scale, DType::Float64)});
}

/// The result is int32, and not yet saturated.
Value requantize(Builder& b, Value x, const Quantization& from, const Quantization& to,
                 bool away_from_zero = false) {
  const Value scaled = rescale(b, centered(b, x, from), scale_ratio(b, x, from, to), away_from_zero);
  return b.call("add", {scaled, as_scalar(b, to.zero, DType::Int32)});
}

Value relay_requantize(Builder& b, const Values& args, const Attrs& attrs) {
  const Value x = args[0];
  const Quantization from{args[1], args[2], attrs.integer("axis")};
  const Quantization to{args[3], args[4]};
  const DType dtype = attrs.dtype("out_dtype", DType::Int8);
  const bool away_from_zero = attrs.choice("rounding", {"TONEAREST", "UPWARD", "None"}) == 0;
  if (attrs.choice("compute_dtype", {"None", "int64", "float32", "float64"}) < 2)
    return saturate(b, requantize(b, x, from, to, away_from_zero), dtype);
  const DType real = attrs.dtype("compute_dtype");
  Value exact =
      b.call("multiply", {centered(b, x, from, real), core::cast(b, scale_ratio(b, x, from, to), real)});
  exact = b.call("add", {exact, as_scalar(b, to.zero, real)});
  return saturate(
      b, away_from_zero ? b.call("round", {exact}) : b.call("floor", {with_number(b, "add", exact, 0.5)}),
      dtype);
}

/// The arguments are two operands, then a scale and a zero point for each of them and for the result.
Value add_or_subtract(Builder& b, const Values& args, const Attrs& attrs, const char* op) {
  const Quantization to{args[6], args[7]};
  const Quantization right{args[4], args[5], attrs.integer("rhs_axis")};
  const Value left = requantize(b, args[0], {args[2], args[3], attrs.integer("lhs_axis")}, to);
  return saturate(
      b, b.call(op, {left, rescale(b, centered(b, args[1], right), scale_ratio(b, args[1], right, to))}),
      b.dtype(args[0]));
}

Value multiply(Builder& b, const Values& args, const Attrs& attrs) {
  const Quantization left{args[2], args[3], attrs.integer("lhs_axis")};
  const Quantization right{args[4], args[5], attrs.integer("rhs_axis")};
  for (const Value scale : {left.scale, right.scale}) expect_usable_scale(b, scale, "an operand's scale");
  expect_usable_scale(b, args[6], "the result's scale");
  const Value exact = b.call("multiply", {centered(b, args[0], left), centered(b, args[1], right)});
  const Value scale = b.call("multiply", {spread(b, left.scale, DType::Float32, args[0], left.axis),
                                          spread(b, right.scale, DType::Float32, args[1], right.axis)});
  const Value ratio =
      b.call("divide", {core::cast(b, scale, DType::Float64), as_scalar(b, args[6], DType::Float64)});
  return saturate(b, b.call("add", {rescale(b, exact, ratio), as_scalar(b, args[7], DType::Int32)}),
                  b.dtype(args[0]));
}

Value requantize_and_join(Builder& b, const Values& args, const Attrs& attrs) {
  Values parts = tensors_of(b, args[0]);
  const Values scales = b.fields(args[1]);
  const Values zeros = b.fields(args[2]);
  if (scales.size() != parts.size() || zeros.size() != parts.size())
    fail("needs a scale and a zero point for each of {} tensors", parts.size());
  for (size_t i = 0; i < parts.size(); ++i)
    parts[i] =
        saturate(b, requantize(b, parts[i], {scales[i], zeros[i]}, {args[3], args[4]}), b.dtype(parts[i]));
  return b.call("concatenate", {b.tuple(parts)}, attrs);
}

// From here on, the arguments are the data, its scale and zero point, and those of the result.

Value requantized_input(Builder& b, const Values& args) {
  return requantize(b, args[0], {args[1], args[2]}, {args[3], args[4]});
}

Value leaky_relu(Builder& b, const Values& args, const Attrs& attrs) {
  const double alpha = attrs.number("alpha");
  const Value plain = requantized_input(b, args);
  const Value leaked =
      b.call("add", {rescale(b, plain, b.scalar(DType::Float64, alpha)),
                     rescale(b, as_scalar(b, args[4], DType::Int32), b.scalar(DType::Float64, 1 - alpha))});
  const Value negative = with_number(b, "less", centered(b, args[0], {args[1], args[2]}), 0);
  return saturate(b, b.call("where", {negative, leaked, plain}), b.dtype(args[0]));
}

/// Shiftmax, from "I-ViT" (Li and Gu, 2022): powers of two stand in for the exponential.
Value softmax(Builder& b, const Values& args, const Attrs& attrs) {
  const core::Axes axes{normalize_axis(attrs.integer("axis"), b.rank(args[0]))};
  const auto shifted = [&](Value x, int places) { return with_number(b, "right_shift", x, places); };
  const Value inverse_scale =
      b.call("divide", {b.scalar(DType::Float32, 1), as_scalar(b, args[1], DType::Float32)});
  const Value one = core::cast(b, b.call("round", {inverse_scale}), DType::Int32);
  const Value data = core::cast(b, args[0], DType::Int32);
  const Value x = b.call("subtract", {data, core::reduce(b, data, "max", axes, true)});
  const Value exponent = b.call("subtract", {b.call("add", {x, shifted(x, 1)}), shifted(x, 4)});
  const Value whole = b.call("clip", {b.call("divide", {exponent, b.call("negative", {one})})},
                             {{"a_min", 0}, {"a_max", 20}});
  const Value fraction = b.call("add", {exponent, b.call("multiply", {whole, one})});
  const Value powers =
      b.call("left_shift", {b.call("add", {shifted(fraction, 1), one}),
                            b.call("subtract", {core::reduce(b, whole, "max", axes, true), whole})});
  const Value share =
      b.call("divide", {b.integer(DType::Int32, 1 << 30), core::reduce(b, powers, "sum", axes, true)});
  const Value result = shifted(b.call("multiply", {share, powers}), 23);
  return saturate(b,
                  requantize(b, result, {b.scalar(DType::Float32, 0x1p-7), b.integer(DType::Int32, 0)},
                             {args[3], args[4]}),
                  b.dtype(args[0]));
}

Value fixed_point_multiply_per_axis(Builder& b, const Values& args, const Attrs& attrs) {
  const Shape& shape = b.shape(args[0]);
  Shape box(shape.size(), 1);
  for (const int64_t axis : normalize_axes(attrs.integers("axes"), b.rank(args[0]))) box[axis] = shape[axis];
  const auto along_axes = [&](Value values) {
    return b.call("reshape", {values}, {{"newshape", box}, {"allowzero", true}});
  };
  Value x = core::cast(b, args[0], DType::Int64);
  if (attrs.flag("is_lshift_required"))
    x = b.call("left_shift", {x, core::cast(b, along_axes(args[2]), DType::Int64)});
  return b.call("prim.fixed_point", {x, along_axes(args[1]), b.call("negative", {along_axes(args[3])})});
}

constexpr const char* kUnaryInputs = "data, scale, zero_point, output_scale, output_zero_point";
constexpr const char* kBinaryInputs =
    "lhs, rhs, lhs_scale, lhs_zero_point, rhs_scale, rhs_zero_point, output_scale, output_zero_point";

}  // namespace

void define_quantized_ops(OpTable& ops) {
  ops.add("prim.multiplier_of", 1)
      .describes("factor", "Gives the 31-bit multiplier of a float64 factor, for `prim.fixed_point`.")
      .elementwise(Operands::Float, multiplier_of);
  ops.add("prim.shift_of", 1)
      .describes("factor", "Gives the shift of a float64 factor, for `prim.fixed_point`.")
      .elementwise(Operands::Float, shift_of);
  ops.add("prim.fixed_point", 3)
      .describes("x, multiplier, shift",
                 "Gives `x * multiplier * 2^(shift - 31)` as an int32, with halves rounded up or else away "
                 "from zero.")
      .attr("away_from_zero", false)
      .elementwise(Operands::Mixed, [](Scalars x, const Attrs& attrs) {
        return fixed_point_product(x[0], to_int64(x[1]), to_int64(x[2]), attrs.flag("away_from_zero"));
      });
  ops.add("fixed_point_multiply", 1)
      .describes("x", "Gives the integer `x * multiplier * 2^(shift - 31)`, with halves rounded up.")
      .attr("multiplier")
      .attr("shift")
      .elementwise(Operands::Integer, [](Scalars x, const Attrs& attrs) {
        return cast(x[0].dtype(),
                    fixed_point_product(x[0], attrs.integer("multiplier"), attrs.integer("shift"), false));
      });
  ops.add("fixed_point_multiply_per_axis", 4)
      .describes("x, multiplier, left_shift, right_shift",
                 "As `fixed_point_multiply`, with a multiplier and shifts for each index of `axes`; the left "
                 "shift applies only if `is_lshift_required`.")
      .attr("is_lshift_required", false)
      .attr("is_rshift_required", false)
      .attr("axes")
      .decomposes(fixed_point_multiply_per_axis);

  ops.add("qnn.quantize", 3)
      .describes("data, scale, zero_point",
                 "Gives `round(data / scale) + zero_point`, saturated to `out_dtype`, with one scale in all "
                 "or for each index of `axis`.")
      .warns("A half goes away from zero. `quantize` rounds it to even, as ONNX does.")
      .attr("out_dtype")
      .attr("axis", -1)
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return quantize(b, args[0], {args[1], args[2], attrs.integer("axis")}, attrs.dtype("out_dtype"));
      });
  ops.add("qnn.dequantize", 3)
      .describes("data, scale, zero_point",
                 "Gives `(data - zero_point) * scale`, in float32 unless `out_dtype` is given, with one "
                 "scale in all or for each index of `axis`.")
      .attr("out_dtype", "")
      .attr("axis", -1)
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return core::cast(b, dequantize(b, args[0], {args[1], args[2], attrs.integer("axis")}),
                          attrs.dtype("out_dtype", DType::Float32));
      });
  ops.add("qnn.requantize", 5)
      .describes(kUnaryInputs,
                 "Converts quantised integers to another scale and zero point; halves go up, or away from "
                 "zero with rounding=\"TONEAREST\".")
      .warns("The result is int8 unless `out_dtype` is given, whatever the type of `data`.")
      .attr("axis", -1)
      .attr("rounding", "None")
      .attr("compute_dtype", "None")
      .attr("out_dtype", "")
      .decomposes(relay_requantize);

  for (const char* op : {"add", "subtract"}) {
    ops.add(std::string("qnn.") + op, 8)
        .describes(
            kBinaryInputs,
            fmt::format("Applies `{}` to two quantised tensors at the result's scale, in the type of `lhs`.",
                        op))
        .attr("lhs_axis", -1)
        .attr("rhs_axis", -1)
        .decomposes([op](Builder& b, const Values& args, const Attrs& attrs) {
          return add_or_subtract(b, args, attrs, op);
        });
  }
  ops.add("qnn.mul", 8)
      .describes(kBinaryInputs,
                 "Multiplies two quantised tensors element by element, and requantises to the type of `lhs`.")
      .attr("lhs_axis", -1)
      .attr("rhs_axis", -1)
      .decomposes(multiply);
  ops.add("qnn.concatenate", 5)
      .describes("tensors, scales, zero_points, output_scale, output_zero_point",
                 "Requantises a tuple of tensors, by a tuple of scales and one of zero points, and joins "
                 "them along `axis`.")
      .attr("axis", 0)
      .decomposes(requantize_and_join);

  for (const char* op : {"abs", "erf", "exp", "hardswish", "log", "rsqrt", "sigmoid", "sqrt", "tanh"}) {
    ops.add(std::string("qnn.") + op, 5)
        .describes(kUnaryInputs,
                   fmt::format("Dequantises, applies `{}`, and quantises to the type of `data`.", op))
        .decomposes([op](Builder& b, const Values& args, const Attrs&) {
          return quantize(b, b.call(op, {dequantize(b, args[0], {args[1], args[2]})}), {args[3], args[4]},
                          b.dtype(args[0]));
        });
  }
  ops.add("qnn.leaky_relu", 5)
      .describes(kUnaryInputs, "Requantises, and multiplies by `alpha` what stands for a negative number.")
      .attr("alpha", 0.25)
      .decomposes(leaky_relu);
  ops.add("qnn.softmax", 5)
      .describes(kUnaryInputs, "Gives a quantised softmax along `axis`, in integer arithmetic.")
      .warns(
          "Powers of two stand in for the exponential, so the result only approximates that of `nn.softmax`.")
      .attr("axis", -1)
      .decomposes(softmax);
  with_average_pool_attrs(ops.add("qnn.avg_pool2d", 5), 2)
      .describes(kUnaryInputs, "Requantises, applies `nn.avg_pool2d`, and saturates to the type of `data`.")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return saturate(b, b.call("nn.avg_pool2d", {requantized_input(b, args)}, attrs), b.dtype(args[0]));
      });
}

}  // namespace relay::compiler
