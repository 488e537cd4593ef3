// Operators that choose or place elements by data.

#include "compiler/onnx/converter.h"
#include "compiler/onnx/sizes.h"
#include "compiler/ops/image/suppression.h"
#include "compiler/ops/reduction/sorting.h"

namespace relay::compiler::onnx {
namespace {

Var tensor_scatter(const NodeCall& call) {
  const Var cache = call.input(0);
  const Var update = call.input(1, cache.rank());
  const int axis = cache.axis(call.integer("axis", -2));
  Var positions = iota(call.b, update.dim(axis)).along(axis, cache.rank());
  if (call.optional(2)) positions = positions + call.input(2, 1).along(0, cache.rank());
  if (call.choice("mode", {"linear", "circular"}) == "circular")
    positions = positions.call("floor_mod", {positions.number(cache.dim(axis))});
  return cache.call("scatter_elements", {positions.broadcast_to(update.shape()), update}, {{"axis", axis}});
}

Var compress(const NodeCall& call) {
  const Var x = call.has("axis") ? call.input(0) : call.input(0).flattened();
  const int axis = x.axis(call.integer("axis", 0));
  const Var condition = call.input(1, 1);
  return x.take(condition.slice(0, 0, min(condition.dim(0), x.dim(axis))).call("argwhere").squeeze(1), axis);
}

Var non_zero(const NodeCall& call) {
  const Var x = call.input(0).rank() == 0 ? call.input(0).flattened() : call.input(0);
  return x.call("argwhere").cast(DType::Int64).transpose({1, 0});
}

Vars top_k_node(const NodeCall& call) {
  const Var x = call.input(0);
  const int axis = x.axis(call.integer("axis", -1));
  const Dim k = as_size(call.b, call.opset < 10 ? call.integer("k") : call.input(1).to_dim());
  call.b.require(k <= x.dim(axis), "cannot take the top {} of {}", k, x.dim(axis));
  const auto [values, indices] = top_k(call.b, x, axis, k, !call.flag("largest", true));
  return {call.var(values), call.var(indices)};
}

Vars unique(const NodeCall& call) {
  const Var x = call.has("axis") ? call.input(0) : call.input(0).flattened();
  const int axis = x.axis(call.integer("axis", 0));
  const Var slices = x.move_axis(axis, 0);
  const UniqueRows rows = unique_rows(call.b, slices.reshape({x.dim(axis), product(part(slices.shape(), 1))}),
                                      call.flag("sorted", true));
  const Dim count = call.b.to_size(rows.count);
  const Var first = call.var(rows.first).slice(0, 0, count);
  return {x.take(first, axis), first, call.var(rows.inverse), call.var(rows.counts).slice(0, 0, count)};
}

Var non_max_suppression(const NodeCall& call) {
  Builder& b = call.b;
  Var boxes = call.input(0, 3);
  const Var scores = call.input(1, 3);
  if (call.flag("center_point_box")) {
    b.require(equal(boxes.dim(2), 4), "a box has 4 numbers, not {}", boxes.dim(2));
    const Var reach = boxes.slice(2, 2, 2) * 0.5;
    boxes = concat({boxes.slice(2, 0, 2) - reach, boxes.slice(2, 0, 2) + reach}, 2);
  }
  Var limit = call.optional(2) ? call.input(2).scalar() : call.var(b.from_dim(0));
  // No class gives more of the first rows than there are.
  if (call.rows_read) limit = limit.call("minimum", {limit.number(Dim(*call.rows_read))});
  const Suppression suppression{.boxes = boxes,
                                .scores = scores,
                                .eligible = call.optional(4) ? call.input(4).scalar() < scores
                                                             : full(b, DType::Bool, scores.shape(), 1),
                                .limit = limit,
                                .overlap = call.optional(3) ? call.input(3).scalar() : scores.number(0.0)};
  const Detections found = list_survivors(b, suppress(b, suppression));
  return call.var(found.rows).slice(0, 0, b.to_size(found.count));
}

}  // namespace

void add_indexing_converters(Converters& table) {
  table["Gather"] = [](const NodeCall& call) {
    return call.input(0).take(call.input(1), call.integer("axis", 0));
  };
  table["GatherElements"] = [](const NodeCall& call) {
    return call.input(0).call("gather", {call.input(1)}, {{"axis", call.integer("axis", 0)}});
  };
  table["GatherND"] = [](const NodeCall& call) {
    return call.input(0).call("gather_nd", {call.input(1).move_axis(-1, 0)},
                              {{"batch_dims", call.integer("batch_dims", 0)}});
  };
  table["TensorScatter"] = tensor_scatter;
  table["ReverseSequence"] = [](const NodeCall& call) {
    return call.input(0).call(
        "reverse_sequence", {call.input(1)},
        {{"seq_axis", call.integer("time_axis", 0)}, {"batch_axis", call.integer("batch_axis", 1)}});
  };
  table["Compress"] = compress;
  table["NonZero"] = non_zero;
  table["TopK"] = top_k_node;
  table["Unique"] = unique;
  table["NonMaxSuppression"] = non_max_suppression;
}

}  // namespace relay::compiler::onnx
