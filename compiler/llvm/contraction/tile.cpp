#include "compiler/llvm/contraction/tile.h"

#include "compiler/schedule/product_shape.h"

namespace relay::compiler::codegen {
namespace {

/// A factor that leaves no remainder saves a second loop.
int unroll_factor(Value steps, int sums) {
  // Large tiles have little to gain, and few registers to spare: LLVM would spill the largest.
  const int most = sums > 24 ? 1 : sums > 16 ? 2 : 4;
  const std::optional<int64_t> count = steps.constant();
  if (!count) return most;
  for (int factor = most; factor > 1; --factor) {
    if (*count % factor == 0) return factor;
  }
  return *count < 16 || most == 2 ? 1 : most;
}

/// For a turn of `steps` steps, which read `bytes` of a panel. Two tiles or more share the fetching of the
/// next panel, so each needs a request for every other line that it reads.
int64_t requests_in_turn(const Prefetch& prefetch, int steps, int64_t bytes) {
  if (!prefetch.first.defined()) return 0;
  return prefetch.is_sparse ? steps : round_up(divide_up(bytes, 2 * kCacheLine), prefetch.streams);
}

void request_line(const Prefetch& prefetch, Value step, int64_t request) {
  const Value offset = prefetch.is_sparse ? (step + request) * prefetch.step
                                          : step * prefetch.step + request / prefetch.streams * kCacheLine +
                                                prefetch.stream_gap * (request % prefetch.streams);
  (prefetch.first.as(DType::UInt8) + offset).prefetch(2);
}

}  // namespace

Columns columns_in_place(std::vector<Pointer> vectors, Value stride, std::vector<Value> masks) {
  const int lanes = current_target().lanes;
  masks.resize(vectors.size());
  const auto load = [=](int vector, Value group, int in_group) {
    return (vectors[vector] + (group + in_group) * stride).load(lanes, masks[vector]);
  };
  return {load, 1, int64_t{lanes} * size_of(vectors[0].dtype())};
}

std::vector<Pointer> spaced(Pointer first, Value stride, int count) {
  std::vector<Pointer> pointers;
  for (int i = 0; i < count; ++i) pointers.push_back(first + stride * i);
  return pointers;
}

Tile::Tile(DType accumulator, int rows, int vectors)
    : lanes_(current_target().lanes), rows_(rows), vectors_(vectors) {
  for (int i = 0; i < rows * vectors; ++i) sums_.emplace_back(Value::zero(accumulator, lanes_));
}

void Tile::load(Pointer from, Value stride) const {
  for (int row = 0; row < rows_; ++row) {
    for (int vector = 0; vector < vectors_; ++vector)
      set(row, vector, (from + (stride * row + vector * lanes_)).load(lanes_));
  }
}

void Tile::store(Pointer to, Value stride) const {
  for (int row = 0; row < rows_; ++row) {
    for (int vector = 0; vector < vectors_; ++vector)
      (to + (stride * row + vector * lanes_)).store(get(row, vector));
  }
}

void Tile::scale_columns(const std::function<Value(int vector)>& factors) const {
  for (int vector = 0; vector < vectors_; ++vector) {
    const Value factor = factors(vector);
    for (int row = 0; row < rows_; ++row) set(row, vector, get(row, vector) * factor);
  }
}

void Tile::accumulate(const MicroKernel& micro, const TileOperands& operands, Value steps,
                      bool unroll) const {
  micro.emit(TileRun(*this, micro, operands, steps, unroll));
}

TileStep::TileStep(const MicroKernel& micro, const TileOperands& operands, Value group, int in_group)
    : micro_(micro),
      operands_(operands),
      group_(group),
      in_group_(in_group),
      left_offset_((group + in_group) * operands.left_step) {}

void TileRun::for_each_step(const std::function<void(const TileStep& step)>& body) const {
  const Prefetch& prefetch = operands_.prefetch;
  const int group_steps = operands_.right.group_steps;
  const bool unrolls = unroll_ && micro_.unrolls && group_steps == 1;
  const int turn = unrolls
                       ? unroll_factor(steps_, tile_.rows() * tile_.vectors() * micro_.registers_per_sum())
                       : group_steps;
  const bool has_remainder = turn > group_steps && (steps_ % turn).constant() != 0;
  const Value whole = has_remainder ? steps_ / turn * turn : steps_;
  const int64_t requests =
      requests_in_turn(prefetch, turn, int64_t{turn} * tile_.vectors() * operands_.right.step_bytes);
  // LLVM moves no load past a request, but may move products past one, and then spills sums. So only the long
  // turn of a group spreads its requests out.
  const auto requests_before = [&](int i) { return unrolls && i > 0 ? requests : i * requests / turn; };

  loop(0, whole, turn, [&](Value first) {
    for (int i = 0; i < turn; ++i) {
      for (int64_t request = requests_before(i); request < requests_before(i + 1); ++request)
        request_line(prefetch, first, request);
      body(TileStep(micro_, operands_, first, i));
    }
  });
  if (has_remainder) loop(whole, steps_, 1, [&](Value step) { body(TileStep(micro_, operands_, step, 0)); });
}

void TileRun::add_outer_products(Value (*add)(Value left, Value right, Value sums)) const {
  const int rows = tile_.rows();
  const int vectors = tile_.vectors();
  for_each_step([&](const TileStep& step) {
    // Each is loaded at its first use, so the order below decides which side stays in registers.
    std::vector<Value> left(rows);
    std::vector<Value> right(vectors);
    for (int i = 0; i < rows * vectors; ++i) {
      const int row = rows >= vectors ? i / vectors : i % rows;
      const int vector = rows >= vectors ? i % vectors : i / rows;
      if (!right[vector].defined()) right[vector] = step.right(vector);
      if (!left[row].defined()) {
        const Value lane = step.left(row).as(micro_.accumulator).load();
        left[row] = bitcast(micro_.left, splat(lane, current_target().lanes));
      }
      tile_.set(row, vector, add(left[row], right[vector], tile_.get(row, vector)));
    }
  });
}

}  // namespace relay::compiler::codegen
