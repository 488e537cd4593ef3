// Rotary position embedding: features form pairs, and each pair turns by an angle that depends on its
// position.

#include "compiler/ops/common.h"
#include "compiler/ops/optional_operands.h"

namespace relay::compiler {
namespace {

/// A table of cosines or sines, as (batch, sequence, pairs).
Var rows_by_position(Var table, Var positions, const Dim& pairs) {
  expect_rank(table.shape(), positions ? 2 : 3, "tables");
  table.builder().require(equal(table.dim(-1), pairs), "needs tables of {} columns, not of shape {}", pairs,
                          table.shape());
  return positions ? table.take(positions, 0) : table;
}

Value rotary_embedding(Builder& b, const Values& args, const Attrs& attrs) {
  const Var x(b, args[0]);
  const Var positions = optional_operand(b, args, 3);
  expect_rank(x.shape(), 4, "data");
  expect_float(x.dtype(), "data");
  if (positions) expect_rank(positions.shape(), 2, "positions");
  const int64_t heads_axis = attrs.integer("heads_axis");
  if (heads_axis != 1 && heads_axis != 2) fail("needs heads_axis to be 1 or 2, not {}", heads_axis);
  const Dim rotated = attrs.has("features") ? positive(attrs, "features") : x.dim(3);
  b.require(rotated <= x.dim(3) && equal(floor_mod(rotated, 2), 0),
            "cannot rotate {} of {} features in pairs", rotated, x.dim(3));
  const Dim half = floor_div(rotated, 2);

  // Each feature's partner lies along `pair_axis`, so reversing that axis swaps the two.
  const int pair_axis = attrs.flag("interleaved") ? 4 : 3;
  const Shape outer = part(x.shape(), 0, 3);
  const Var pairs = x.slice(3, 0, rotated)
                        .reshape(joined(outer, pair_axis == 4 ? Shape{half, 2} : Shape{2, half}))
                        .widened();
  const auto table = [&](Value given) {
    return rows_by_position(x.with(given), positions, half)
        .unsqueeze(heads_axis)
        .unsqueeze(pair_axis)
        .cast(pairs.dtype());
  };
  const Var signs = (iota(b, 2).cast(pairs.dtype()) * 2.0 + -1.0).along(pair_axis, 5);
  const Var turned = (pairs * table(args[1]) + pairs.reverse(pair_axis) * signs * table(args[2]))
                         .cast(x.dtype())
                         .reshape(joined(outer, {rotated}));
  return rotated == x.dim(3) ? turned : concat({turned, x.slice(3, rotated, x.dim(3) - rotated)}, 3);
}

}  // namespace

void define_rotary_ops(OpTable& ops) {
  ops.add("nn.rotary_embedding", 3, 4)
      .describes("data, cosines, sines[, positions]",
                 "Turns each pair of features of (batch, heads, sequence, depth) by the angle that the "
                 "tables give for its position.")
      .attr("interleaved", false)
      .attr("features", std::nullopt)
      .attr("heads_axis", 1)
      .decomposes(rotary_embedding);
}

}  // namespace relay::compiler
