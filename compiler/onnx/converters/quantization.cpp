// Quantised operators. ops/quantized/quantized.h makes the corrections for the zero points of a product.

#include "compiler/onnx/quantized.h"
#include "compiler/onnx/window.h"
#include "compiler/ops/quantized/quantized.h"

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

/// The input `index`: a scale or a zero point for the whole of a tensor of `shape`, for each index of an
/// axis, or for each block along one.
Var as_parameter(const NodeCall& call, size_t index, Var parameter, const Shape& shape) {
  if (parameter.size() == 1) return parameter.scalar();
  const int axis = normalize_axis(call.integer("axis", 1), static_cast<int>(shape.size()));
  const int64_t block = call.integer("block_size", 0);
  if (block == 0) return one_or_each(call, index, parameter, shape[axis]);
  expect_between(Shape{block}, 1, kMaxWindow, "block_size");
  if (parameter.rank() == std::ssize(shape)) {
    const Dim blocks = ceil_div(shape[axis], block);
    call.b.require(equal(parameter.dim(axis), blocks) || equal(parameter.dim(axis), 1),
                   "'{}' must have {} values along axis {}, but has {}", call.node.inputs[index], blocks,
                   axis, parameter.dim(axis));
  }
  return parameter;
}

/// `axis` and `block_size` mean nothing to parameters that are scalars.
Attrs spreading_attrs(const NodeCall& call, Var scale, Var zero_point, int rank) {
  if (scale.rank() == 0 && zero_point.rank() == 0) return {};
  return {{"axis", normalize_axis(call.integer("axis", 1), rank)},
          {"block_size", call.integer("block_size", 0)}};
}

Var quantize_linear(const NodeCall& call) {
  const Var x = call.input(0);
  const Var scale = as_parameter(call, 1, scale_input(call, 1), x.shape());
  const Var given_zero = call.optional(2);
  const DType precision = call.dtype("precision", is_float(scale.dtype()) ? scale.dtype() : DType::Float32);
  const DType dtype = call.dtype("output_dtype", given_zero ? given_zero.dtype() : DType::UInt8);
  if (!is_integer(dtype)) fail("cannot quantise to {}", to_string(dtype));
  if (given_zero) expect_same_type(dtype, given_zero.dtype(), "'output_dtype' and the zero point");
  const Var zero_point =
      given_zero ? as_parameter(call, 2, given_zero, x.shape()) : call.var(call.b.integer(dtype, 0));
  return x.cast(precision).call("quantize", {scale.cast(precision), zero_point},
                                spreading_attrs(call, scale, zero_point, x.rank()));
}

const PackedIntegers* packing_of(const NodeCall& call, size_t input) {
  const auto found = call.packed_inputs.find(input);
  return found == call.packed_inputs.end() ? nullptr : &found->second;
}

/// Zero points are few, and `dequantize` takes them one to a byte.
Var dequantize_zero_point(const NodeCall& call, DType levels, const Shape& shape) {
  const Var given = call.optional(2);
  if (!given) return call.var(call.b.integer(levels, 0));
  const PackedIntegers* packed = packing_of(call, 2);
  return as_parameter(
      call, 2, packed ? call.var(call.b.constant(packed->unpack(call.b.constant_of(given)))) : given, shape);
}

Var dequantize_linear(const NodeCall& call) {
  const Var x = call.input(0);
  expect_integer(x.dtype(), "the input");
  const PackedIntegers* packed = packing_of(call, 0);
  const Shape shape = packed ? to_shape(packed->shape) : x.shape();
  const Var scale = as_parameter(call, 1, call.input(1), shape);
  // Quantisers give a block of zeros the scale 0.
  expect_usable_scale(call.b, call.input(1), fmt::format("the scale '{}'", call.node.inputs[1]),
                      scale.rank() > 0 && call.integer("block_size", 0) > 0);
  const Var zero_point = dequantize_zero_point(call, packed ? packed->dtype : x.dtype(), shape);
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
  const auto [levels, scale, zero_point] = quantize_dynamically(call.input(0));
  return {levels, scale, zero_point};
}

/// The input `index`, which may be null: a scale or a zero point for all of a matrix, or for each index of
/// its `axis`, which is -2 or -1. One of a higher rank broadcasts against a batch of matrices.
Var of_matrix(const NodeCall& call, size_t index, Var parameter, Var matrix, int axis) {
  if (!parameter || (parameter.rank() > 1 && parameter.size() != 1)) return parameter;
  parameter = one_or_each(call, index, parameter, matrix.rank() > 1 ? matrix.dim(axis) : 1);
  return parameter.rank() == 1 && axis == -2 ? parameter.unsqueeze(1) : parameter;
}

/// The arguments are the positions of inputs.
Var product_of_inputs(const NodeCall& call, size_t right, size_t left_zero, size_t right_zero) {
  return integer_product(call.input(0), call.input(right),
                         of_matrix(call, left_zero, call.optional(left_zero), call.input(0), -2),
                         of_matrix(call, right_zero, call.optional(right_zero), call.input(right), -1));
}

Var qlinear_matmul(const NodeCall& call) {
  const Var left = call.input(0);
  const auto scale = [&](size_t index, Var matrix, int axis) {
    return of_matrix(call, index, scale_input(call, index), matrix, axis).widened();
  };
  const Var sums = product_of_inputs(call, 3, 2, 5);
  const Var factor = scale(1, left, -2) * scale(4, call.input(3), -1) / scale(6, left, -2);
  return to_quantized(sums.cast(factor.dtype()) * factor, of_matrix(call, 7, call.input(7), left, -2));
}

/// The arguments are the positions of inputs. The result has its channels last.
Var integer_convolution(const NodeCall& call, size_t filters, size_t x_zero, size_t filters_zero) {
  const Var x = call.input(0);
  const Var weights = call.input(filters);
  const core::Window window = window_over(call, spatial_shape(x), kernel_of(call, weights));
  const auto zero_point = [&](size_t index, Var levels, int axis) {
    return call.optional(index) ? one_or_each(call, index, call.input(index), levels.dim(axis))
                                : levels.number(0.0);
  };
  return x.with(integer_conv(call.b, x.move_axis(1, -1), zero_point(x_zero, x, 1), weights.move_axis(1, -1),
                             zero_point(filters_zero, weights, 0), window, call.positive("group", 1)));
}

Var qlinear_convolution(const NodeCall& call) {
  Var sums = integer_convolution(call, 3, 2, 5);
  if (call.optional(8)) sums = sums + call.input(8, 1);
  const auto scale = [&](size_t index, const Dim& length) {
    return one_or_each(call, index, scale_input(call, index), length);
  };
  const Var factor = scale(1, 1) * scale(4, sums.dim(-1)) / scale(6, 1);
  return to_quantized(sums.cast(factor.dtype()) * factor, one_or_each(call, 7, call.input(7), 1))
      .move_axis(-1, 1);
}

}  // namespace

void add_quantization_converters(Converters& table) {
  table["QuantizeLinear"] = quantize_linear;
  table["DequantizeLinear"] = dequantize_linear;
  table["DynamicQuantizeLinear"] = dynamic_quantize_linear;
  table["MatMulInteger"] = [](const NodeCall& call) { return product_of_inputs(call, 1, 2, 3); };
  table["QLinearMatMul"] = qlinear_matmul;
  table["ConvInteger"] = [](const NodeCall& call) {
    return integer_convolution(call, 1, 2, 3).move_axis(-1, 1);
  };
  table["QLinearConv"] = qlinear_convolution;
}

}  // namespace relay::compiler::onnx
