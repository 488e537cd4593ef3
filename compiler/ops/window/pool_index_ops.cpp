#include <algorithm>

#include "compiler/ops/common.h"
#include "compiler/tir/is_nan.h"

namespace relay::compiler {
namespace {

/// Where each maximum of a pooling first occurs in its window, as an offset into the whole input. The
/// operands are the input and its maxima, as (batch, channels, spatial...).
Tensor max_pool_indices(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor greatest = call.inputs[1];
  const Shape kernel = call.attrs.dims("kernel");
  const Shape strides = call.attrs.dims("strides");
  const Shape dilations = call.attrs.dims("dilations");
  const Shape before = call.attrs.dims("before");
  const bool column_major = call.attrs.flag("column_major");
  const int count = static_cast<int>(kernel.size());
  for (const Shape& shape : {x.shape, greatest.shape}) expect_rank(shape, count + 2, "data");
  for (const Shape& list : {strides, dilations, before}) expect_rank(list, count, "a window");
  expect_between(joined(kernel, strides, dilations), 1, kMaxWindow, "a window's sizes and steps");
  expect_between(before, -kMaxWindow, kMaxWindow, "padding");
  expect_same_type(x.dtype, greatest.dtype, "data and maxima");
  call.require(same_shape(part(x.shape, 0, 2), part(greatest.shape, 0, 2)), "cannot pool {} to {}", x.shape,
               greatest.shape);
  const Shape image = part(x.shape, 2);
  return {DType::Int64, greatest.shape, [=](const Indices& at) {
            Expr offset = reduce_box(Reduction::Min, kernel, [&](const Indices& tap) {
              Indices position;
              Expr inside = true;
              for (int i = 0; i < count; ++i) {
                position.push_back(at[2 + i] * strides[i] + tap[i] * dilations[i] - before[i]);
                inside = inside && within(position.back(), image[i]);
              }
              const Expr value = x.at(joined(part(at, 0, 2), position));
              const Expr found = guard(inside, value == greatest.at(at) || is_nan(value), false);
              return select(found, flat_offset(position, image), product(image));
            });
            if (column_major) {
              Indices position = unflatten(offset, image);
              std::ranges::reverse(position);
              offset = flat_offset(position, Shape(image.rbegin(), image.rend()));
            }
            return (at[0] * x.shape[1] + at[1]) * product(image) + offset;
          }};
}

}  // namespace

void define_pool_index_ops(OpTable& ops) {
  ops.add("onnx.max_pool_indices", 2)
      .describes("data, maxima",
                 "Gives where each maximum of a pooling first occurs in its window, as an int64 offset into "
                 "the whole of `data`.")
      .attr("kernel")
      .attr("strides")
      .attr("dilations")
      .attr("before")
      .attr("column_major", false)
      .computes(max_pool_indices);
}

}  // namespace relay::compiler
