// Quantised operators. ops/quantized/quantized.h makes the corrections for the zero points of a product.

#include "compiler/onnx/converter.h"
#include "compiler/onnx/window.h"
#include "compiler/ops/quantized/quantized.h"
#include "compiler/ops/saturate.h"

namespace relay::compiler::onnx {
namespace {

/// Rounds, shifts and saturates a float tensor that is already in units of the scale. The zero point
/// broadcasts.
Var to_quantized(Var steps, Var zero_point) {
  Shape shape = zero_point.shape();
  if (!shape.empty() && zero_point.rank() < steps.rank())
    shape.insert(shape.begin(), steps.rank() - shape.size(), 1);
  return steps.call("quantize", {steps.number(1.0), zero_point.reshape(shape)});
}

/// A scale or a zero point for the whole tensor, for each index of an axis, or for each block along one.
Var as_parameter(const NodeCall& call, Var parameter) {
  if (parameter.size() == 1) return parameter.scalar();
  return call.integer("block_size", 0) == 0 ? parameter.flattened() : parameter;
}

/// `axis` and `block_size` mean nothing to parameters that are scalars.
Attrs spreading_attrs(const NodeCall& call, Var scale, Var zero_point, int rank) {
  if (scale.rank() == 0 && zero_point.rank() == 0) return {};
  return {{"axis", normalize_axis(call.integer("axis", 1), rank)},
          {"block_size", call.integer("block_size", 0)}};
}

Var quantize_linear(const NodeCall& call) {
  const Var x = call.input(0);
  const Var scale = as_parameter(call, call.input(1));
  const Var given_zero = call.optional(2);
  const DType precision = call.dtype("precision", is_float(scale.dtype()) ? scale.dtype() : DType::Float32);
  const DType dtype = call.dtype("output_dtype", given_zero ? given_zero.dtype() : DType::UInt8);
  if (!is_integer(dtype)) fail("cannot quantise to {}", to_string(dtype));
  if (given_zero) expect_same_type(dtype, given_zero.dtype(), "'output_dtype' and the zero point");
  const Var zero_point = given_zero ? as_parameter(call, given_zero) : call.var(call.b.integer(dtype, 0));
  return x.cast(precision).call("quantize", {scale.cast(precision), zero_point},
                                spreading_attrs(call, scale, zero_point, x.rank()));
}

const PackedIntegers* packing_of(const NodeCall& call, size_t input) {
  const auto found = call.packed_inputs.find(input);
  return found == call.packed_inputs.end() ? nullptr : &found->second;
}

/// Zero points are few, and `dequantize` takes them one to a byte.
Var dequantize_zero_point(const NodeCall& call, DType levels) {
  const Var given = call.optional(2);
  if (!given) return call.var(call.b.integer(levels, 0));
  const PackedIntegers* packed = packing_of(call, 2);
  return as_parameter(call,
                      packed ? call.var(call.b.constant(packed->unpack(call.b.constant_of(given)))) : given);
}

Var dequantize_linear(const NodeCall& call) {
  const Var x = call.input(0);
  expect_integer(x.dtype(), "the input");
  const PackedIntegers* packed = packing_of(call, 0);
  const Var scale = as_parameter(call, call.input(1));
  const Var zero_point = dequantize_zero_point(call, packed ? packed->dtype : x.dtype());
  const Shape shape = packed ? to_shape(packed->shape) : x.shape();
  Attrs attrs = spreading_attrs(call, scale, zero_point, static_cast<int>(shape.size()));
  if (packed) {
    expect_same_type(packed->dtype, zero_point.dtype(), "the input and its zero point");
    attrs.set("bits", packed->bits);
    attrs.set("length", packed->row_length());
  }
  return x.call("dequantize", {scale, zero_point}, attrs)
      .reshape(shape)
      .cast(call.dtype("output_dtype", scale.dtype()));
}

Vars dynamic_quantize_linear(const NodeCall& call) {
  const Var x = call.input(0);
  const Var zero = x.number(0.0);
  const Axes all = axis_range(0, x.rank());
  const Var low = minimum(x.reduce("min", all, false), zero);
  const Var range = maximum(x.reduce("max", all, false), zero) - low;
  const Var scale = where(range.call("equal", {zero}), x.number(1.0), range / x.number(255.0));
  const Var zero_point = (-low).call("quantize", {scale, call.b.integer(DType::UInt8, 0)});
  return {x.call("quantize", {scale, zero_point}), scale, zero_point};
}

/// A parameter of a left operand: a vector has a value for each row.
Var per_row(Var parameter) {
  if (parameter.rank() != 1) return parameter;
  return parameter.size() == 1 ? parameter.scalar() : parameter.unsqueeze(1);
}

Var per_column(Var parameter) { return parameter.size() == 1 ? parameter.scalar() : parameter; }

Var or_zero(Var zero_point, Var x) { return zero_point ? zero_point : x.number(0.0); }

Var integer_product(Var left, Var right, Var left_zero, Var right_zero) {
  if (right.rank() == 1) return integer_product(left, right.unsqueeze(1), left_zero, right_zero).squeeze(-1);
  if (left.rank() == 1) return integer_product(left.unsqueeze(0), right, left_zero, right_zero).squeeze(-2);
  return left.with(integer_matmul(left.builder(), left, per_row(or_zero(left_zero, left)), right,
                                  per_column(or_zero(right_zero, right))));
}

Var qlinear_matmul(const NodeCall& call) {
  const Var sums = integer_product(call.input(0), call.input(3), call.input(2), call.input(5));
  const Var factor = per_row(call.input(1)).widened() * per_column(call.input(4)).widened() /
                     per_row(call.input(6)).widened();
  return to_quantized(sums.cast(factor.dtype()) * factor, per_row(call.input(7)));
}

/// The result has its channels last.
Var integer_convolution(const NodeCall& call, Var x, Var weights, Var x_zero, Var weights_zero) {
  const core::Window window = window_over(call, spatial_shape(x), kernel_of(call, weights));
  return x.with(integer_conv(call.b, x.move_axis(1, -1), or_zero(x_zero, x), weights.move_axis(1, -1),
                             or_zero(weights_zero, weights), window, call.positive("group", 1)));
}

Var qlinear_convolution(const NodeCall& call) {
  Var sums = integer_convolution(call, call.input(0), call.input(3), call.input(2), call.input(5));
  if (call.optional(8)) sums = sums + call.input(8, 1);
  const Var factor = call.input(1).scalar() * per_column(call.input(4)) / call.input(6).scalar();
  return to_quantized(sums.cast(factor.dtype()) * factor, call.input(7).scalar()).move_axis(-1, 1);
}

}  // namespace

void add_quantization_converters(Converters& table) {
  table["QuantizeLinear"] = quantize_linear;
  table["DequantizeLinear"] = dequantize_linear;
  table["DynamicQuantizeLinear"] = dynamic_quantize_linear;
  table["MatMulInteger"] = [](const NodeCall& call) {
    return integer_product(call.input(0), call.input(1), call.optional(2), call.optional(3));
  };
  table["QLinearMatMul"] = qlinear_matmul;
  table["ConvInteger"] = [](const NodeCall& call) {
    return integer_convolution(call, call.input(0), call.input(1), call.optional(2), call.optional(3))
        .move_axis(-1, 1);
  };
  table["QLinearConv"] = qlinear_convolution;
}

}  // namespace relay::compiler::onnx
