#include "compiler/ops/common.h"
#include "compiler/tir/loop_builder.h"

namespace relay::compiler {
namespace {

/// Gaussian elimination with partial pivoting, in float64, of each matrix in (count, n, n).
void determinant(TensorCall& call, LoopBuilder& loops) {
  const Tensor x = call.inputs[0];
  expect_rank(x.shape, 3, "data");
  expect_float(x.dtype, "data");
  const Dim n = x.shape[1];
  call.require(equal(n, x.shape[2]), "needs square matrices, not {} by {}", n, x.shape[2]);
  const MutableTensor result = loops.output(x.dtype, {x.shape[0]});
  loops.loop(
      x.shape[0],
      [&](const Expr& matrix) {
        const MutableTensor rows = loops.temporary(DType::Float64, {n, n});
        loops.loops(rows.shape, [&](const Indices& at) {
          loops.store(rows, at, cast(DType::Float64, x(matrix, at[0], at[1])));
        });
        const Expr total = loops.variable(1.0);
        loops.loop(n, [&](const Expr& step) {
          const Expr best = loops.variable(step);
          loops.loop(n, [&](const Expr& row) {
            loops.when(row > step && abs(rows(row, step)) > abs(rows(best, step)),
                       [&] { loops.assign(best, row); });
          });
          loops.loop(n, [&](const Expr& column) {
            const Expr displaced = loops.variable(rows(step, column));
            loops.store(rows, {step, column}, rows(best, column));
            loops.store(rows, {best, column}, displaced);
          });
          const Expr pivot = loops.variable(rows(step, step));
          loops.assign(total, total * select(best == step, pivot, -pivot));
          loops.loop(n, [&](const Expr& row) {
            loops.when(row > step && pivot != 0.0, [&] {
              const Expr factor = loops.variable(rows(row, step) / pivot);
              loops.loop(n, [&](const Expr& column) {
                loops.store(rows, {row, column}, rows(row, column) - factor * rows(step, column));
              });
            });
          });
        });
        loops.store(result, {matrix}, cast(x.dtype, total));
      },
      LoopKind::Parallel);
}

}  // namespace

void define_determinant_ops(OpTable& ops) {
  ops.add("onnx.determinant", 1)
      .describes("matrices", "Gives the determinant of each matrix in (count, n, n).")
      .loops(determinant);
}

}  // namespace relay::compiler
