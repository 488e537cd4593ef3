// Quantised operators. Products keep their 8-bit operands, so that they run on integer instructions; zero
// points are taken out afterwards, by sums over each operand.

#include <algorithm>
#include <cmath>

#include "compiler/onnx/converter.h"
#include "compiler/onnx/window.h"

namespace relay::compiler::onnx {
namespace {

/// Null in place of a zero point that is known to be all zeros.
Var unless_zero(Var zero_point) {
  if (!zero_point) return {};
  const auto known = zero_point.builder().known_numbers(zero_point);
  return known && std::ranges::all_of(*known, [](double value) { return value == 0; }) ? Var() : zero_point;
}

Var to_int32(Var x) { return x.cast(DType::Int32); }

/// Rounds, shifts and saturates a float tensor that is already in units of the scale.
Var to_quantized(Var steps, Var zero_point, DType dtype) {
  if (!is_integer(dtype) || size_of(dtype) > 2) fail("cannot quantise to {}", to_string(dtype));
  Var shifted = steps.call("onnx.round");
  if (unless_zero(zero_point)) shifted = shifted + zero_point.cast(steps.dtype());
  const double count = std::ldexp(1, 8 * size_of(dtype));
  const double low = is_signed(dtype) ? -count / 2 : 0;
  return minimum(maximum(shifted, steps.number(low)), steps.number(low + count - 1)).cast(dtype);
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
  const DType dtype = zero_point ? zero_point.dtype() : call.dtype("output_dtype", DType::UInt8);
  return to_quantized((x.cast(precision) / scale.cast(precision)).widened(), zero_point, dtype);
}

Var dequantize_linear(const NodeCall& call) {
  const Var x = call.input(0);
  expect_integer(x.dtype(), "the input");
  const Var scale = spread_over(call, call.input(1), x);
  const Var zero_point = spread_over(call, unless_zero(call.optional(2)), x);
  const Var steps = zero_point ? to_int32(x) - to_int32(zero_point) : x;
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
  if (!parameter || parameter.rank() != 1) return parameter;
  return parameter.size() == 1 ? parameter.scalar() : parameter.unsqueeze(1);
}

Var per_column(Var parameter) { return parameter && parameter.size() == 1 ? parameter.scalar() : parameter; }

Var integer_matmul(Var left, Var right, Var left_zero, Var right_zero) {
  if (right.rank() == 1) return integer_matmul(left, right.unsqueeze(1), left_zero, right_zero).squeeze(-1);
  if (left.rank() == 1) return integer_matmul(left.unsqueeze(0), right, left_zero, right_zero).squeeze(-2);
  left_zero = per_row(unless_zero(left_zero));
  right_zero = per_column(unless_zero(right_zero));
  Var result = matmul(left, right, DType::Int32);
  if (right_zero) result = result - to_int32(left).reduce("sum", {-1}) * to_int32(right_zero);
  if (!left_zero) return result;
  Var column_sums = to_int32(right).reduce("sum", {-2});
  if (right_zero) column_sums = column_sums - to_int32(right_zero) * result.number(right.dim(-2));
  return result - column_sums * to_int32(left_zero);
}

Var qlinear_matmul(const NodeCall& call) {
  const Var sums = integer_matmul(call.input(0), call.input(3), call.input(2), call.input(5));
  const Var factor = per_row(call.input(1)).widened() * per_column(call.input(4)).widened() /
                     per_row(call.input(6)).widened();
  return to_quantized(sums.cast(factor.dtype()) * factor, per_row(call.input(7)), call.input(7).dtype());
}

/// The result has its channels last.
Var integer_convolution(const NodeCall& call, Var x, Var weights, Var x_zero, Var weights_zero) {
  Builder& b = call.b;
  x_zero = unless_zero(x_zero);
  weights_zero = per_column(unless_zero(weights_zero));
  const int64_t groups = call.positive("group", 1);
  core::Window window = window_over(call, spatial_shape(x), spatial_shape(weights));
  const Shape none(window.before.size(), 0);
  if (x_zero && (window.before != none || window.after != none)) {
    // Padding stands for real zeros.
    const Var padded = x.with(core::pad(b, x.move_axis(1, -1), joined({0}, window.before, {0}),
                                        joined({0}, window.after, {0}), "constant", x_zero.scalar()));
    x = padded.move_axis(-1, 1);
    window.before = window.after = none;
  }
  Var result = convolve(x, weights, window, groups, DType::Int32);
  const Shape filter = part(weights.shape(), 1);
  if (weights_zero) {
    const Var window_sums =
        convolve(x, full(b, weights.dtype(), joined({groups}, filter), 1), window, groups, DType::Int32);
    const Shape per_group = joined(window_sums.shape(), {floor_div(weights.dim(0), groups)});
    result = result - window_sums.unsqueeze(-1).broadcast_to(per_group).reshape(result.shape()) *
                          to_int32(weights_zero);
  }
  if (!x_zero) return result;
  Var filter_sums = to_int32(weights).reduce("sum", axis_range(1, weights.rank()), false);
  if (weights_zero) filter_sums = filter_sums - to_int32(weights_zero) * result.number(product(filter));
  return result - filter_sums * to_int32(x_zero.scalar());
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
    return integer_matmul(call.input(0), call.input(1), call.optional(2), call.optional(3));
  };
  table["QLinearMatMul"] = qlinear_matmul;
  table["ConvInteger"] = [](const NodeCall& call) {
    return integer_convolution(call, call.input(0), call.input(1), call.optional(2), call.optional(3))
        .move_axis(-1, 1);
  };
  table["QLinearConv"] = qlinear_convolution;
}

}  // namespace relay::compiler::onnx
