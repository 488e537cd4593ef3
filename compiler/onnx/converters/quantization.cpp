// Quantised operators. ops/quantized/quantized.h makes the corrections for the zero points of a product.

#include <algorithm>

#include "compiler/onnx/converter.h"
#include "compiler/onnx/window.h"
#include "compiler/ops/quantized/quantized.h"
#include "compiler/ops/saturate.h"

namespace relay::compiler::onnx {
namespace {

/// Null in place of a zero point that is known to be all zeros.
Var unless_zero(Var zero_point) {
  if (!zero_point) return {};
  const auto known = zero_point.builder().known_numbers(zero_point);
  return known && std::ranges::all_of(*known, [](double value) { return value == 0; }) ? Var() : zero_point;
}

/// Rounds, shifts and saturates a float tensor that is already in units of the scale.
Var to_quantized(Var steps, Var zero_point, DType dtype) {
  if (!is_integer(dtype) || size_of(dtype) > 2) fail("cannot quantise to {}", to_string(dtype));
  Var shifted = steps.call("onnx.round");
  if (unless_zero(zero_point)) shifted = shifted + zero_point.cast(steps.dtype());
  return shifted.with(saturate(shifted.builder(), shifted, dtype));
}

/// A scale or zero point for the whole tensor, for each index of an axis, or for each block along one.
Var spread_over(const NodeCall& call, Var parameter, Var x) {
  if (!parameter) return {};
  if (parameter.size() == 1) return parameter.scalar();
  const int axis = x.axis(call.integer("axis", 1));
  if (call.integer("block_size", 0) == 0) return parameter.along(axis, x.rank());
  const Var positions = iota(call.b, x.dim(axis));
  return parameter.take(positions / positions.number(Dim(call.positive("block_size"))), axis);
}

Var quantize_linear(const NodeCall& call) {
  const Var x = call.input(0);
  const Var scale = spread_over(call, call.input(1), x);
  const Var zero_point = spread_over(call, call.optional(2), x);
  const DType precision = call.dtype("precision", is_float(scale.dtype()) ? scale.dtype() : DType::Float32);
  const DType dtype = call.dtype("output_dtype", zero_point ? zero_point.dtype() : DType::UInt8);
  if (zero_point) expect_same_type(dtype, zero_point.dtype(), "'output_dtype' and the zero point");
  return to_quantized((x.cast(precision) / scale.cast(precision)).widened(), zero_point, dtype);
}

Var dequantize_linear(const NodeCall& call) {
  const Var x = call.input(0);
  expect_integer(x.dtype(), "the input");
  const Var scale = spread_over(call, call.input(1), x);
  const Var zero_point = spread_over(call, unless_zero(call.optional(2)), x);
  const Var steps = zero_point ? x.cast(DType::Int32) - zero_point.cast(DType::Int32) : x;
  return (steps.cast(widened(scale.dtype())) * scale.widened())
      .cast(call.dtype("output_dtype", scale.dtype()));
}

Vars dynamic_quantize_linear(const NodeCall& call) {
  const Var x = call.input(0);
  const Var zero = x.number(0.0);
  const Axes all = axis_range(0, x.rank());
  const Var low = minimum(x.reduce("min", all, false), zero);
  const Var range = maximum(x.reduce("max", all, false), zero) - low;
  const Var scale = where(range.call("equal", {zero}), x.number(1.0), range / x.number(255.0));
  const Var zero_point = to_quantized(-low / scale, {}, DType::UInt8);
  return {to_quantized(x / scale, zero_point, DType::UInt8), scale, zero_point};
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
  return to_quantized(sums.cast(factor.dtype()) * factor, per_row(call.input(7)), call.input(7).dtype());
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
  return to_quantized(sums.cast(factor.dtype()) * factor, call.input(7).scalar(), call.input(7).dtype())
      .move_axis(-1, 1);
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
