// Greedy non-maximum suppression. The candidates are sorted once. Each in turn is tested against the boxes
// kept so far, a vector of them at a time, until enough are kept.

#include <array>

#include "compiler/ops/common.h"
#include "compiler/ops/image/suppression.h"
#include "compiler/ops/reduction/keyed_list.h"

namespace relay::compiler {
namespace {

/// A candidate is tested against so many kept boxes before the test may stop.
constexpr int64_t kBoxesPerTest = 128;

/// The low ends along both axes, the high ends, and the area.
using Box = std::array<Expr, 5>;
constexpr int kHighEnds = 2;
constexpr int kArea = 4;

Box read_box(LoopBuilder& loops, const Tensor& boxes, const Expr& image, const Expr& number) {
  const auto corner = [&](int i) { return cast(widened(boxes.dtype), boxes(image, number, i)); };
  Box box;
  for (int axis = 0; axis < 2; ++axis) {
    box[axis] = loops.variable(min(corner(axis), corner(axis + 2)));
    box[kHighEnds + axis] = loops.variable(max(corner(axis), corner(axis + 2)));
  }
  box[kArea] = loops.variable((box[kHighEnds] - box[0]) * (box[kHighEnds + 1] - box[1]));
  return box;
}

/// The area that two boxes share, over the area that they cover.
Expr overlap_of(const Box& first, const Box& second) {
  // A NaN reaches the result through the areas, so these need not pass it on as min and max do.
  const auto lesser = [](const Expr& a, const Expr& b) { return select(a < b, a, b); };
  const auto greater = [](const Expr& a, const Expr& b) { return select(a > b, a, b); };
  const Expr zero = Expr::integer(first[0].dtype(), 0);
  const auto shared = [&](int axis) {
    return greater(
        lesser(first[kHighEnds + axis], second[kHighEnds + axis]) - greater(first[axis], second[axis]), zero);
  };
  const Expr common = shared(0) * shared(1);
  const Expr covered = first[kArea] + second[kArea] - common;
  return select(covered > 0, common / covered, zero);
}

/// Emits a test of whether `holds` is true for any number below `count`.
Expr holds_for_any(LoopBuilder& loops, const Expr& count, const std::function<Expr(const Expr&)>& holds) {
  const Expr found = loops.variable(Expr::integer(DType::Int32, 0));
  const Expr first = loops.variable(0);
  loops.while_loop(first < count && found == 0, [&] {
    loops.assign(found, reduce(Reduction::Sum, min(count - first, kBoxesPerTest),
                               [&](const Expr& i) { return cast(DType::Int32, holds(first + i)); }));
    loops.assign(first, first + kBoxesPerTest);
  });
  return found != 0;
}

void suppress_loops(TensorCall& call, LoopBuilder& loops) {
  const Tensor& boxes = call.inputs[0];
  const Tensor& scores = call.inputs[1];
  const Tensor& eligible = call.inputs[2];
  const Tensor* labels = call.inputs.size() > 5 ? &call.inputs[5] : nullptr;
  expect_float(boxes.dtype, "boxes");
  expect_rank(scores.shape, 3, "scores");
  expect_rank(boxes.shape, 3, "boxes");
  expect_rank(call.inputs[3].shape, 0, "a limit");
  expect_rank(call.inputs[4].shape, 0, "a threshold");
  const Dim n = scores.shape[2];
  call.require(
      same_shape(boxes.shape, Shape{scores.shape[0], n, 4}) && same_shape(eligible.shape, scores.shape),
      "cannot pair boxes {} with scores {}", boxes.shape, scores.shape);
  if (labels != nullptr)
    call.require(same_shape(labels->shape, Shape{scores.shape[0], n}), "needs a label for each box");
  require_sortable_length(call, n);
  const Expr limit = to_int64(call.inputs[3]());
  const Expr threshold = cast(widened(boxes.dtype), call.inputs[4]());
  const bool inclusive = call.attrs.flag("inclusive");
  const MutableTensor ranking = loops.output(DType::Int64, scores.shape);
  const MutableTensor kept = loops.output(DType::Bool, scores.shape);

  const auto suppress_group = [&](const Indices& group) {
    const auto of = [&](const Expr& number) { return joined(group, {number}); };
    loops.loop(
        n,
        [&](const Expr& number) {
          loops.store(ranking, of(number), -1);
          loops.store(kept, of(number), false);
        },
        LoopKind::Vector);
    KeyedList candidates(loops, scores.dtype, n);
    loops.loop(n, [&](const Expr& number) {
      candidates.append_if(eligible.at(of(number)), sort_key(scores.at(of(number)), false), number);
    });
    const Tensor order = candidates.sort();

    const MutableTensor kept_boxes = loops.temporary(threshold.dtype(), {Box().size(), n});
    std::optional<MutableTensor> kept_labels;
    if (labels != nullptr) kept_labels = loops.temporary(labels->dtype, {n});
    const Expr chosen = loops.variable(0);
    const Expr next = loops.variable(0);
    loops.while_loop(next < candidates.count() && chosen < limit, [&] {
      const Expr number = loops.variable(order(next));
      const Box box = read_box(loops, boxes, group[0], number);
      const Expr label = kept_labels ? loops.variable((*labels)(group[0], number)) : Expr();
      const Expr dropped = holds_for_any(loops, chosen, [&](const Expr& rank) {
        Box better;
        for (size_t i = 0; i < better.size(); ++i) better[i] = kept_boxes(i, rank);
        const Expr overlap = overlap_of(better, box);
        const Expr covers = inclusive ? overlap >= threshold : overlap > threshold;
        return kept_labels ? covers && label >= 0 && (*kept_labels)(rank) == label : covers;
      });
      loops.when(!dropped, [&] {
        for (size_t i = 0; i < box.size(); ++i) loops.store(kept_boxes, {i, chosen}, box[i]);
        if (kept_labels) loops.store(*kept_labels, {chosen}, label);
        loops.store(ranking, of(chosen), number);
        loops.store(kept, of(number), true);
        loops.assign(chosen, chosen + 1);
      });
      loops.assign(next, next + 1);
    });
  };
  loops.loops(part(scores.shape, 0, 2), suppress_group, LoopKind::Parallel);
}

void list_survivors_loops(TensorCall& call, LoopBuilder& loops) {
  const Tensor ranking = call.inputs[0];
  expect_rank(ranking.shape, 3, "a ranking");
  const MutableTensor rows = loops.output(DType::Int64, {ranking.size(), 3});
  const MutableTensor total = loops.output(DType::Int64, {1});
  loops.loop(rows.size(), [&](const Expr& i) { loops.store_flat(rows, i, 0); }, LoopKind::Vector);
  const Expr count = loops.variable(0);
  loops.loops(part(ranking.shape, 0, 2), [&](const Indices& group) {
    const Expr rank = loops.variable(0);
    const Expr number = guard(rank < ranking.shape[2], to_int64(ranking.at(joined(group, {rank}))), -1);
    loops.while_loop(number >= 0, [&] {
      loops.store(rows, {count, 0}, group[0]);
      loops.store(rows, {count, 1}, group[1]);
      loops.store(rows, {count, 2}, number);
      loops.assign(count, count + 1);
      loops.assign(rank, rank + 1);
    });
  });
  loops.store(total, {0}, count);
}

}  // namespace

Survivors suppress(Builder& b, const Suppression& s) {
  Values inputs{s.boxes, s.scores, s.eligible, as_scalar(b, s.limit, DType::Int64),
                as_scalar(b, s.overlap, b.dtype(s.overlap))};
  if (s.labels) inputs.push_back(*s.labels);
  const Values results = b.fields(b.call("prim.suppress", inputs, {{"inclusive", s.inclusive}}));
  return {results[0], results[1]};
}

Detections list_survivors(Builder& b, const Survivors& survivors) {
  const Values results = b.fields(b.call("prim.list_survivors", {survivors.ranking}));
  return {results[0], results[1]};
}

void define_suppression_ops(OpTable& ops) {
  ops.add("prim.suppress", 5, 6)
      .describes("boxes, scores, eligible, limit, overlap[, labels]",
                 "Suppresses overlapping boxes for each image and class, and gives (the kept boxes by "
                 "falling score and then -1, a mask of them).")
      .attr("inclusive")
      .loops(suppress_loops);
  ops.add("prim.list_survivors", 1)
      .describes("ranking",
                 "Lists the boxes that `prim.suppress` kept, as (rows of image, class and box, their count).")
      .loops(list_survivors_loops);
}

}  // namespace relay::compiler
