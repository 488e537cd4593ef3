#include "compiler/llvm/contraction/panels.h"

#include <array>

namespace relay::compiler::codegen {

Panels::Panels(Scope& scope, const ProductShape& shape, WorkerScratch& scratch, Value block_panels,
               Value block_steps)
    : shape_(shape), scratch_(scratch) {
  const Schedule& schedule = *scope.code().kernel().schedule;
  width_ = schedule.vectors * scope.code().target().lanes;
  if (schedule.packed) {
    layout_.emplace(shape, schedule, scope.code().target());
  } else {
    region_ = scratch.reserve(shape.tile_type, block_panels * block_steps * step());
  }
}

Panels::Block Panels::prepare(Scope& outer, Value first_panel, Value panels, Value first_step, Value steps,
                              Value worker) const {
  Scope scope(outer);
  if (layout_) {
    const std::vector<Dim> batch = shape_.right_batch();
    const Value panel = scope.emit(linearize(batch, extents_of(batch))) * layout_->panels + first_panel;
    return {scope.code().buffer(shape_.right.buffer) +
                (panel * layout_->panel_size + layout_->header + first_step * step()),
            layout_->panel_size};
  }

  const Block block{scratch_.at(region_, worker), steps * step()};
  const Matrix right = locate(scope, shape_.right);
  const Value all_columns = scope.emit(shape_.columns);
  const bool all_whole = floor_mod(shape_.columns, width_) == Dim(0);
  loop(panels, [&](Value index) {
    const Pointer panel = block.first + index * block.stride;
    const Value column = (first_panel + index) * width_;
    const Value columns = all_whole ? Value(width_) : min(all_columns - column, width_);
    // Stale bytes could be subnormal numbers, which are slow.
    when(columns < width_, [&] { zero_elements(panel, block.stride); });
    if (shape_.step_depth() == 2)
      return pack_pairs(scope, panel, right.from(0, column), columns, first_step, steps);
    copy_matrix(panel, width_, right.from(first_step, column), steps, columns, scope.code().target().lanes);
  });
  return block;
}

void Panels::pack_pairs(Scope& outer, Pointer panel, const Matrix& from, Value columns, Value first_step,
                        Value steps) const {
  Scope scope(outer);
  const Value channels = scope.emit(shape_.channels);
  const Value tap_steps = max(scope.emit(shape_.tap_steps()), 1);
  const int lanes = scope.code().target().lanes;
  loop(steps, [&](Value index) {
    const Value tap = shape_.taps == 1 ? Value(0) : (first_step + index) / tap_steps;
    const Value channel = (first_step + index - tap * tap_steps) * 2;
    const Value depth = tap * channels + channel;
    // The left operand has a zero where an odd depth is padded, so any weight may stand there.
    const Value second = select(channel + 1 < channels, depth + 1, depth);
    const auto pack = [&](Value column, int count) {
      const std::array pair{cast(DType::Int16, from.at(depth, column).load(count)),
                            cast(DType::Int16, from.at(second, column).load(count))};
      const Pointer to = panel + (index * step() + column * 2);
      if (count > 1) return to.store(interleave(pair));
      to.store(pair[0]);
      (to + 1).store(pair[1]);
    };
    Value done = 0;
    if (from.column_stride.constant() == 1) {
      done = columns / lanes * lanes;
      loop(0, done, lanes, [&](Value column) { pack(column, lanes); });
    }
    loop(done, columns, 1, [&](Value column) { pack(column, 1); });
  });
}

std::optional<Pointer> Panels::scales(Pointer panel) const {
  if (!layout_ || layout_->header == 0) return std::nullopt;
  return (panel + -layout_->header).as(DType::Float32);
}

}  // namespace relay::compiler::codegen
