// Matrix products and convolution: their meaning, which serves any element type, and plain float32 loops.

#include <algorithm>

#include "compiler/ir/core.h"
#include "compiler/ir/op.h"

namespace relay::compiler {
namespace {

Shape leading(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

Tensor matmul(TensorCall& call) {
  const Tensor left = call.inputs[0];
  const Tensor right = call.inputs[1];
  const DType dtype = call.attrs.dtype("dtype");
  if (left.rank() < 2 || right.rank() < 2) {
    fail_shapes("cannot multiply {} by {}\nboth must have at least two axes", to_string(left.shape),
                to_string(right.shape));
  }
  const Dim& right_depth = right.shape[right.rank() - 2];
  call.require(equal(left.shape.back(), right_depth),
               "cannot multiply {} by {}\nthe inner sizes must be equal, but are {} and {}", left.shape,
               right.shape, left.shape.back(), right_depth);
  const Dim depth = right_depth.is_constant() ? right_depth : left.shape.back();
  const Shape batch = call.broadcast_shapes({{leading(left.shape), leading(right.shape)}});
  const auto matrix_of = [batch, dtype](const Tensor& operand) {
    Shape shape = batch;
    shape.insert(shape.end(), operand.shape.end() - 2, operand.shape.end());
    return [=](Indices at, const Expr& row, const Expr& column) {
      at[batch.size()] = row;
      at.back() = column;
      return cast(dtype, operand.broadcast_at(at, shape));
    };
  };
  Shape shape = batch;
  shape.insert(shape.end(), {left.shape[left.rank() - 2], right.shape.back()});
  return {dtype, shape, [depth, a = matrix_of(left), b = matrix_of(right)](const Indices& at) {
            return reduce(Reduction::Sum, depth, [&](const Expr& k) {
              const Expr first = a(at, at[at.size() - 2], k);
              return first * b(at, k, at.back());
            });
          }};
}

bool all_float32(std::span<const NDArray> inputs, const NDArray& result) {
  return result.dtype() == DType::Float32 && inputs[0].dtype() == DType::Float32 &&
         inputs[1].dtype() == DType::Float32;
}

/// The matrix of `operand` that broadcasting pairs with matrix number `index` of `result`.
const float* matrix_at(const NDArray& operand, const NDArray& result, int64_t index) {
  int64_t offset = 0;
  int64_t stride = element_count(operand.shape().last(2));
  for (int back = 3; back <= operand.rank(); ++back) {
    const int64_t length = operand.shape()[operand.rank() - back];
    const int64_t full = result.shape()[result.rank() - back];
    offset += (length == 1 ? 0 : index % full) * stride;
    stride *= length;
    index /= full;
  }
  return operand.data_as<float>() + offset;
}

bool evaluate_matmul(std::span<const NDArray> inputs, const Attrs&, NDArray& result) {
  if (!all_float32(inputs, result)) return false;
  const int64_t rows = result.shape()[result.rank() - 2];
  const int64_t columns = result.shape().back();
  const int64_t depth = inputs[0].shape().back();
  std::vector<double> sums(columns);
  for (int64_t row = 0; row < result.size() / columns; ++row) {
    const float* left = matrix_at(inputs[0], result, row / rows) + row % rows * depth;
    const float* right = matrix_at(inputs[1], result, row / rows);
    std::ranges::fill(sums, 0);
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t column = 0; column < columns; ++column)
        sums[column] += static_cast<double>(left[k]) * right[k * columns + column];
    }
    std::ranges::copy(sums, result.data_as<float>() + row * columns);
  }
  return true;
}

Tensor conv(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor weights = call.inputs[1];
  const DType dtype = call.attrs.dtype("dtype");
  const std::vector<int64_t> strides = call.attrs.integers("strides");
  const std::vector<int64_t> dilations = call.attrs.integers("dilations");
  const Shape before = call.attrs.dims("before");
  const Shape after = call.attrs.dims("after");
  const int64_t groups = call.attrs.integer("groups");
  const size_t axes = strides.size();
  if (x.shape.size() != axes + 2 || weights.rank() != x.rank() || dilations.size() != axes ||
      before.size() != axes || after.size() != axes) {
    fail_shapes("cannot convolve {} with {} over {} axes", to_string(x.shape), to_string(weights.shape),
                axes);
  }
  if (groups < 1) fail("cannot have {} groups", groups);
  expect_between(std::span(weights.shape).subspan(1, axes), 0, kMaxWindow, "a window's size");
  expect_between(to_shape(strides), 1, kMaxWindow, "strides");
  expect_between(to_shape(dilations), 1, kMaxWindow, "dilations");
  for (const Shape& side : {before, after}) expect_between(side, -kMaxWindow, kMaxWindow, "padding");
  const int64_t level = call.attrs.integer("padding_level");
  if (level != 0 && (!core::is_byte(x.dtype) || Expr::integer(x.dtype, level)->bits != level))
    fail("cannot pad {} with {}", to_string(x.dtype), level);
  const Dim depth = weights.shape.back();
  call.require(equal(x.shape.back(), depth * groups),
               "cannot convolve {} channels with weights for {} in each of {} group(s)", x.shape.back(),
               depth, groups);
  call.require(equal(floor_mod(weights.shape[0], groups), 0),
               "cannot share {} output channels among {} groups", weights.shape[0], groups);

  Shape shape = {x.shape[0]};
  for (size_t axis = 0; axis < axes; ++axis) {
    const Dim padded = before[axis] + x.shape[axis + 1] + after[axis];
    const Dim reach = (weights.shape[axis + 1] - 1) * dilations[axis] + 1;
    call.require(padded + strides[axis] >= reach, "cannot fit a window of {} in a padded size of {}", reach,
                 padded);
    shape.push_back(floor_div(padded - reach, strides[axis]) + 1);
  }
  shape.push_back(weights.shape[0]);
  return {dtype, shape, [=](const Indices& at) {
            return reduce_box(Reduction::Sum, std::span(weights.shape).subspan(1), [&](Indices tap) {
              Indices source = at;
              Expr inside = true;
              for (size_t axis = 0; axis < axes; ++axis) {
                Expr& position = source[axis + 1];
                position = position * strides[axis] + tap[axis] * dilations[axis] - before[axis];
                inside = inside && position >= 0 && position < x.shape[axis + 1];
              }
              source.back() =
                  tap.back() +
                  (groups == 1 ? Expr(0) : floor_div(at.back(), floor_div(weights.shape[0], groups)) * depth);
              tap.insert(tap.begin(), at.back());
              const Expr input = guard(inside, cast(dtype, x.at(source)), level);
              return input * cast(dtype, weights.at(tap));
            });
          }};
}

bool evaluate_conv(std::span<const NDArray> inputs, const Attrs& attrs, NDArray& result) {
  if (!all_float32(inputs, result)) return false;
  const NDArray& x = inputs[0];
  const NDArray& weights = inputs[1];
  const std::vector<int64_t> strides = attrs.integers("strides");
  const std::vector<int64_t> dilations = attrs.integers("dilations");
  const std::vector<int64_t> before = attrs.integers("before");
  const int64_t channels = result.shape().back();
  const int64_t per_group = channels / attrs.integer("groups");
  const int64_t depth = weights.shape().back();
  const int64_t taps = depth == 0 ? 0 : element_count(weights.shape().subspan(1, strides.size()));

  // The input pixel under a tap of the window, or -1 in the padding.
  const auto source_of = [&](int64_t pixel, int64_t tap) {
    int64_t offset = 0;
    int64_t stride = 1;
    for (size_t axis = strides.size(); axis > 0; --axis) {
      const int64_t position = pixel % result.shape()[axis] * strides[axis - 1] +
                               tap % weights.shape()[axis] * dilations[axis - 1] - before[axis - 1];
      if (position < 0 || position >= x.shape()[axis]) return int64_t{-1};
      offset += position * stride;
      stride *= x.shape()[axis];
      pixel /= result.shape()[axis];
      tap /= weights.shape()[axis];
    }
    return offset + pixel * stride;
  };
  std::vector<double> sums(channels);
  for (int64_t pixel = 0; pixel < result.size() / channels; ++pixel) {
    std::ranges::fill(sums, 0);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t source = source_of(pixel, tap);
      for (int64_t channel = 0; source >= 0 && channel < channels; ++channel) {
        const float* in = x.data_as<float>() + source * x.shape().back() + channel / per_group * depth;
        const float* weight = weights.data_as<float>() + (channel * taps + tap) * depth;
        for (int64_t k = 0; k < depth; ++k) sums[channel] += static_cast<double>(in[k]) * weight[k];
      }
    }
    std::ranges::copy(sums, result.data_as<float>() + pixel * channels);
  }
  return true;
}

/// The columns of a float32 matrix that a vector of indices names, as rows. Indices are clamped.
Tensor picked_columns(TensorCall& call) {
  const Tensor indices = call.inputs[0];
  const Tensor matrix = call.inputs[1];
  if (indices.rank() != 1 || indices.dtype != DType::Int64 || matrix.rank() != 2 ||
      matrix.dtype != DType::Float32 || !constant_shape(matrix.shape) || matrix.size() == 0)
    fail("takes an int64 vector, and a float32 matrix of a fixed size");
  return {matrix.dtype, {indices.shape[0], matrix.shape[0]}, [=](const Indices& at) {
            return matrix(at[1], clamp(indices(at[0]), 0, matrix.shape[1] - 1));
          }};
}

}  // namespace

void define_core_contraction_ops(OpTable& ops) {
  // `rounds_rows` allows a kernel to round the left operand to int8 in blocks, or to bfloat16.
  ops.add("core.matmul", 2)
      .describes("left, right",
                 "Multiplies (..., m, k) by (..., k, n) in the type `dtype`, and broadcasts the leading "
                 "axes; `rounds_rows` lets a kernel round `left` to a lower precision.")
      .attr("dtype")
      .attr("rounds_rows", false)
      .computes(matmul)
      .evaluates(evaluate_matmul);
  ops.add("prim.columns", 2)
      .describes("indices, matrix",
                 "Gives the columns of a float32 matrix that the int64 indices name, as rows, and clamps "
                 "each index.")
      .computes(picked_columns);
  ops.add("core.conv", 2)
      .describes("data, weight",
                 "Convolves (batch, spatial..., channels) with (outputs, window..., channels / groups), "
                 "after padding with `padding_level`.")
      .attr("strides")
      .attr("dilations")
      .attr("before")
      .attr("after")
      .attr("groups")
      .attr("dtype")
      .attr("padding_level", 0)
      .computes(conv)
      .evaluates(evaluate_conv);
}

}  // namespace relay::compiler
