#include "compiler/ops/common.h"

namespace relay::compiler {
namespace {

/// Multiplies each row of (rows, depth) by those matrices of (groups, depth, columns) that its row of (rows,
/// choices) names, without copying them. 16-bit floats give float32.
Tensor grouped_matmul(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor weights = call.inputs[1];
  const Tensor groups = call.inputs[2];
  expect_rank(x.shape, 2, "data");
  expect_rank(weights.shape, 3, "weights");
  expect_rank(groups.shape, 2, "indices");
  expect_float(x.dtype, "data");
  expect_same_type(x.dtype, weights.dtype, "data and weights");
  expect_integer(groups.dtype, "indices");
  call.require(equal(x.shape[1], weights.shape[1]) && equal(x.shape[0], groups.shape[0]),
               "cannot multiply {} by the matrices of {} that indices of {} name", x.shape, weights.shape,
               groups.shape);
  const DType wide = widened(x.dtype);
  return {wide, joined(groups.shape, {weights.shape[2]}), [=](const Indices& at) {
            const Expr group =
                checked_index(groups(at[0], at[1]), weights.shape[0], "a group's index is out of range");
            return reduce(Reduction::Sum, x.shape[1], [&](const Expr& k) {
              return cast(wide, x(at[0], k)) * cast(wide, weights(group, k, at[2]));
            });
          }};
}

}  // namespace

void define_grouped_product_ops(OpTable& ops) {
  ops.add("onnx.grouped_matmul", 3)
      .describes("data, weights, groups",
                 "Multiplies each row of (rows, depth) by the matrices of (groups, depth, columns) that its "
                 "row of (rows, choices) names.")
      .computes(grouped_matmul);
}

}  // namespace relay::compiler
