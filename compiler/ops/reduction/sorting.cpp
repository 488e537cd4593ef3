#include "compiler/ops/reduction/sorting.h"

#include "compiler/tir/is_nan.h"

namespace relay::compiler {
namespace {

/// Merges the runs [begin, middle) and [middle, end) of side `from` into the other side.
void emit_merge(LoopBuilder& loops, const MutableTensor& sides, const Expr& from, const Expr& begin,
                const Expr& middle, const Expr& end, const Before& before) {
  const Expr left = loops.variable(begin);
  const Expr right = loops.variable(middle);
  const auto place = [&] { return Indices{1 - from, left + right - middle}; };
  loops.while_loop(left < middle && right < end, [&] {
    const Expr first = loops.variable(sides(from, left));
    const Expr second = loops.variable(sides(from, right));
    // Arithmetic rather than a branch, which would be mispredicted half the time.
    const Expr swaps = loops.variable(cast(DType::Int64, before(second, first)));
    loops.store(sides, place(), first + (second - first) * swaps);
    loops.assign(left, left + 1 - swaps);
    loops.assign(right, right + swaps);
  });
  loops.loop(middle - left, [&](const Expr& i) {
    loops.store(sides, {1 - from, left + right - middle + i}, sides(from, left + i));
  });
  loops.loop(end - right,
             [&](const Expr& i) { loops.store(sides, {1 - from, right + i}, sides(from, right + i)); });
}

}  // namespace

Expr sorts_before(const Expr& a, const Expr& b) {
  return is_float(a.dtype()) ? !(b <= a) && !is_nan(a) : a < b;
}

void emit_sort(LoopBuilder& loops, const MutableTensor& items, const Expr& count, const Before& before) {
  const MutableTensor sides = loops.temporary(DType::Int64, {2, items.shape[0]});
  loops.loop(count, [&](const Expr& i) { loops.store(sides, {0, i}, items(i)); });
  const Expr side = loops.variable(0);
  const Expr width = loops.variable(1);
  loops.while_loop(width < count, [&] {
    const Expr begin = loops.variable(0);
    loops.while_loop(begin < count, [&] {
      const Expr middle = loops.variable(min(begin + width, count));
      const Expr end = loops.variable(min(middle + width, count));
      emit_merge(loops, sides, side, begin, middle, end, before);
      loops.assign(begin, end);
    });
    loops.assign(side, 1 - side);
    loops.assign(width, width * 2);
  });
  loops.loop(count, [&](const Expr& i) { loops.store(items, {i}, sides(side, i)); });
}

}  // namespace relay::compiler
