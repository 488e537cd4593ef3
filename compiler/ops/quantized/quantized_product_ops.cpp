// qnn's convolutions and matrix products. Their arguments are two operands, their zero points, then their
// scales, which only matter to whatever requantises the result.

#include <algorithm>

#include "compiler/ops/common.h"
#include "compiler/ops/quantized/quantized.h"
#include "compiler/ops/window/relay_forms.h"

namespace relay::compiler {
namespace {

bool is_all(Builder& b, Value x, double value) {
  const auto numbers = b.known_numbers(x);
  return numbers && std::ranges::all_of(*numbers, [&](double number) { return number == value; });
}

bool is_zero(Builder& b, Value x) { return is_all(b, x, 0); }

/// Whether each zero point is sure to be a value of `dtype`, which is a byte.
bool are_byte_levels(Builder& b, Value zero, DType dtype) {
  if (!core::is_byte(dtype)) return false;
  const double low = is_signed(dtype) ? INT8_MIN : 0;
  const auto numbers = b.known_numbers(zero);
  if (!numbers) return b.dtype(zero) == dtype;
  return std::ranges::all_of(*numbers, [&](double number) { return number >= low && number <= low + 255; });
}

/// Turns uint8 weights into int8, which the fastest instructions take, unless that would add a correction.
void prefer_signed(Builder& b, Value& weights, Value& zero) {
  if (b.dtype(weights) != DType::UInt8 || is_zero(b, zero)) return;
  weights = b.call(op_of(CoreOp::FlipSign), {weights});
  zero =
      is_all(b, zero, 128) ? b.integer(DType::Int32, 0) : with_number(b, "subtract", to_int32(b, zero), 128);
}

/// `x` less a zero point that runs along `axis`.
Value less_zero_point(Builder& b, Value x, Value zero, int64_t axis) {
  return b.call("subtract", {to_int32(b, x), along_axis(b, to_int32(b, zero), b.shape(x), axis)});
}

Value less_product(Builder& b, Value x, Value first, Value second) {
  return b.call("subtract", {x, b.call("multiply", {to_int32(b, first), to_int32(b, second)})});
}

Value to_result_type(Builder& b, Value result, const Attrs& attrs) {
  return core::cast(b, result, attrs.dtype("out_dtype", DType::Int32));
}

Value dense(Builder& b, const Values& args, const Attrs& attrs) {
  const Shape& shape = b.shape(args[0]);
  expect_min_rank(shape, 1, "data");
  expect_rank(b.shape(args[1]), 2, "weights");
  const Shape leading = part(shape, 0, shape.size() - 1);
  const Value rows = core::reshape(b, args[0], {product(leading), shape.back()});
  const Value weights = core::transpose(b, args[1], {1, 0});
  const Value result = integer_matmul(b, rows, as_scalar(b, args[2], DType::Int32), weights,
                                      along_axis(b, args[3], b.shape(weights), 1));
  return to_result_type(b, core::reshape(b, result, joined(leading, {b.shape(weights)[1]})), attrs);
}

Value batch_matmul(Builder& b, const Values& args, const Attrs& attrs) {
  const auto operand = [&](int i, const char* flag) {
    expect_rank(b.shape(args[i]), 3, "operands");
    return attrs.flag(flag) ? core::transpose(b, args[i], {0, 2, 1}) : args[i];
  };
  const Value left = operand(0, "transpose_a");
  const Value right = operand(1, "transpose_b");
  return to_result_type(b,
                        integer_matmul(b, left, as_scalar(b, args[2], DType::Int32), right,
                                       along_axis(b, args[3], b.shape(right), 2)),
                        attrs);
}

Value conv2d(Builder& b, const Values& args, const Attrs& attrs) {
  const Convolution c(b, args[0], args[1], attrs, 2);
  return to_result_layout(
      b, to_result_type(b, integer_conv(b, c.x, args[2], c.weights, args[3], c.window, c.groups), attrs),
      attrs);
}

Value conv2d_transpose(Builder& b, const Values& args, const Attrs& attrs) {
  const auto axis_of = [&](const char* layout, char letter) {
    return static_cast<int64_t>(attrs.text(layout).find(letter));
  };
  const Value x = less_zero_point(b, args[0], args[2], axis_of("data_layout", 'C'));
  const Value weights = less_zero_point(b, args[1], args[3], axis_of("kernel_layout", 'O'));
  return to_result_type(b, b.call("nn.conv2d_transpose", {x, weights}, attrs.with("out_dtype", DType::Int32)),
                        attrs);
}

constexpr const char* kProductInputs =
    "data, weight, data_zero_point, weight_zero_point, data_scale, weight_scale";
constexpr const char* kProductWarning =
    "The zero points come before the scales. The scales are not applied: `qnn.requantize` does that.";

}  // namespace

// The sum of (l - lz)(r - rz) is that of l r, less rz times that of l, less lz times that of (r - rz).
Value integer_matmul(Builder& b, Value left, Value left_zero, Value right, Value right_zero) {
  expect_integer(b.dtype(left), "operands");
  expect_integer(b.dtype(right), "operands");
  prefer_signed(b, right, right_zero);
  Value result = core::matmul(b, left, right, DType::Int32);
  if (!is_zero(b, right_zero))
    result = less_product(b, result, core::reduce(b, to_int32(b, left), "sum", {b.rank(left) - 1}, true),
                          right_zero);
  if (is_zero(b, left_zero)) return result;
  const Value right_sums = core::reduce(b, to_int32(b, right), "sum", {b.rank(right) - 2}, true);
  return less_product(b, result, less_product(b, right_sums, right_zero, b.from_dim(b.shape(left).back())),
                      left_zero);
}

Value integer_conv(Builder& b, Value x, Value x_zero, Value weights, Value weight_zero,
                   const core::Window& window, int64_t groups) {
  expect_integer(b.dtype(x), "data");
  expect_integer(b.dtype(weights), "weights");
  const Shape kernel = b.shape(weights);
  expect_min_rank(kernel, 2, "weights");
  const int rank = b.rank(weights);
  const Shape none(window.before.size(), 0);
  const bool is_padded = window.before != none || window.after != none;
  if (product(b.shape(x_zero)) != 1 || (is_padded && b.known_numbers(x_zero) && !is_zero(b, x_zero) &&
                                        !are_byte_levels(b, x_zero, b.dtype(x)))) {
    return core::conv(b, less_zero_point(b, x, x_zero, -1), less_zero_point(b, weights, weight_zero, 0),
                      window, groups, DType::Int32);
  }
  // A depthwise convolution does no more work than the correction for its weights' zero point would.
  const bool is_depthwise = groups > 1 && kernel.back() == 1;
  if (is_depthwise && !is_zero(b, weight_zero) && !is_all(b, weight_zero, 128)) {
    const bool stay_narrow = are_byte_levels(b, weight_zero, b.dtype(weights));
    weights =
        core::cast(b, less_zero_point(b, weights, weight_zero, 0), stay_narrow ? DType::Int16 : DType::Int32);
    weight_zero = b.integer(DType::Int32, 0);
  }
  prefer_signed(b, weights, weight_zero);

  core::Window inner = window;
  int64_t level = 0;
  if (const auto known = b.known_numbers(x_zero); known && is_padded) {
    level = static_cast<int64_t>(known->front());
  } else if (is_padded) {
    x = core::pad(b, x, joined({0}, window.before, {0}), joined({0}, window.after, {0}), "constant",
                  as_scalar(b, x_zero, b.dtype(x)));
    inner.before = inner.after = none;
  }
  Value result = core::conv(b, x, weights, inner, groups, DType::Int32, level);
  if (!is_zero(b, weight_zero)) {
    const Value ones = core::full(b, b.dtype(weights), with_length(kernel, 0, groups), 1);
    Value sums = core::conv(b, x, ones, inner, groups, DType::Int32, level);
    if (groups > 1)
      sums = b.call("repeat", {sums}, {{"repeats", floor_div(kernel[0], groups)}, {"axis", -1}});
    result = less_product(b, result, sums, along_axis(b, weight_zero, b.shape(result), -1));
  }
  if (is_zero(b, x_zero)) return result;
  const Value weight_sums =
      core::reduce(b, less_zero_point(b, weights, weight_zero, 0), "sum", axis_range(1, rank), false);
  return less_product(b, result, weight_sums, as_scalar(b, x_zero, DType::Int32));
}

void define_quantized_product_ops(OpTable& ops) {
  ops.add("qnn.dense", 6)
      .describes(kProductInputs, "As `nn.dense`, of integers less their zero points, in int32.")
      .warns(kProductWarning)
      .attr("units", std::nullopt)
      .attr("out_dtype", "")
      .decomposes(dense);
  ops.add("qnn.batch_matmul", 6)
      .describes(kProductInputs, "As `nn.batch_matmul`, of integers less their zero points, in int32.")
      .warns(std::string("It does not transpose `weight` unless `transpose_b=True`. ") + kProductWarning)
      .attr("out_dtype", "")
      .attr("transpose_a", false)
      .attr("transpose_b", false)
      .decomposes(batch_matmul);
  with_conv_attrs(ops.add("qnn.conv2d", 6), 2)
      .describes(kProductInputs, "As `nn.conv2d`, of integers less their zero points, in int32.")
      .warns(kProductWarning)
      .decomposes(conv2d);
  with_transposed_conv_attrs(ops.add("qnn.conv2d_transpose", 6), 2)
      .describes(kProductInputs, "As `nn.conv2d_transpose`, of integers less their zero points, in int32.")
      .warns(kProductWarning)
      .decomposes(conv2d_transpose);
}

}  // namespace relay::compiler
