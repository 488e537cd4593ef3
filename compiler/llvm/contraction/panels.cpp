#include "compiler/llvm/contraction/panels.h"

namespace relay::compiler::codegen {

Panels::Panels(const ProductShape& shape, const ProductSchedule& schedule, bool in_place,
               WorkerScratch& scratch, Value block_panels, Value block_steps)
    : shape_(shape),
      scratch_encoding_(schedule.scratch_panels),
      scratch_(scratch),
      in_place_(in_place),
      width_(schedule.tile.vectors * current_target().lanes),
      layout_(schedule.packing ? std::optional(PanelLayout(shape, schedule, current_target()))
                               : std::nullopt),
      reader_(in_place ? PanelReader(*layout_) : PanelReader(scratch_encoding_, {width_, shape.step_depth})) {
  if (!in_place) region_ = scratch.reserve(DType::UInt8, block_panels * block_steps * reader_.step_bytes());
}

Panels::Block Panels::prepare(Scope& outer, Value first_panel, Value panels, Value first_step, Value steps,
                              Value worker) const {
  Scope scope(outer);
  const Block packed = layout_ ? packed_block(scope, first_panel, first_step) : Block();
  if (in_place_) return packed;

  Block block{scratch_.at(region_, worker), steps * reader_.step_bytes()};
  if (layout_) {
    block.packed_step_bytes = step_bytes(layout_->encoding, *layout_);
    block.next_packed = packed.first + ((panels - 1) * packed.stride + steps * block.packed_step_bytes);
  }
  loop(panels, [&](Value index) {
    const Pointer panel = (block.first + index * block.stride).as(scratch_encoding_.stored);
    if (!layout_) return copy_panel(scope, panel, first_panel + index, first_step, steps);
    PanelReader(*layout_).decode(panel, packed.first + index * packed.stride, first_step, steps);
  });
  return block;
}

Prefetch Panels::source_prefetch(Scope& outer, Value next, Value first_step, Value tile) const {
  if (layout_ || shape_.step_depth > 1 || shape_.right.column_stride != Dim(1)) return {};
  // The CPU does not fetch ahead from one row of the operand to the next. Each of the first tiles takes one
  // of the lines that the panel has in every row, and the others ask for the same line again and again.
  Scope scope(outer);
  const Matrix from = locate(scope, shape_.right).from(first_step, next * width_);
  const int64_t element_bytes = size_of(from.first.dtype());
  const int64_t last_line = divide_up(width_ * element_bytes, kCacheLine);
  return {.first = from.first.as(DType::UInt8) + min(tile, last_line) * kCacheLine,
          .step = select(tile <= last_line, from.row_stride * element_bytes, 0),
          .is_sparse = true};
}

Panels::Block Panels::packed_block(Scope& scope, Value first_panel, Value first_step) const {
  const std::vector<Dim> batch = shape_.right_batch();
  const Value panel = scope.emit(linearize(batch, extents_of(batch))) * layout_->panels + first_panel;
  const Value offset =
      panel * layout_->bytes + layout_->side_bytes + first_step * step_bytes(layout_->encoding, *layout_);
  return {scope.code().buffer(shape_.right.buffer).as(DType::UInt8) + offset, layout_->bytes};
}

void Panels::copy_panel(Scope& outer, Pointer panel, Value index, Value first_step, Value steps) const {
  Scope scope(outer);
  const Value column = index * width_;
  const bool all_whole = floor_mod(shape_.columns, width_) == Dim(0);
  const Value columns = all_whole ? Value(width_) : min(scope.emit(shape_.columns) - column, width_);
  const Matrix from = locate(scope, shape_.right).from(0, column);
  if (shape_.step_depth == 1 && shape_.padded_channels() != shape_.channels) {
    const Value real_steps = max(min(steps, scope.emit(shape_.channels) - first_step), 0);
    zero_elements(panel + real_steps * width_, (steps - real_steps) * width_);
    steps = real_steps;
  }
  if (shape_.step_depth == 1 && from.column_stride.constant() == 1)
    return copy_vectors(panel, from.from(first_step, 0), columns, steps);
  // Stale bytes could be subnormal numbers, which are slow.
  when(columns < width_, [&] { zero_elements(panel, steps * (width_ * shape_.step_depth)); });
  if (shape_.step_depth > 1) return copy_interleaving(scope, panel, from, columns, first_step, steps);
  copy_matrix({panel, scratch_encoding_}, width_, from.from(first_step, 0), steps, columns,
              current_target().lanes);
}

void Panels::copy_vectors(Pointer panel, const Matrix& from, Value columns, Value steps) const {
  const int lanes = current_target().lanes;
  const auto copy = [&](bool is_masked) {
    std::vector<Value> masks(width_ / lanes);
    for (int i = 0; is_masked && i < width_ / lanes; ++i) masks[i] = first_lanes(columns - i * lanes, lanes);
    loop(steps, [&](Value step) {
      for (int i = 0; i < width_ / lanes; ++i) {
        const Value elements = from.at(step, i * lanes).load(lanes, masks[i]);
        (panel + (step * width_ + i * lanes)).store(scratch_encoding_.encode(elements));
      }
    });
  };
  when(columns == width_, [&] { copy(false); }, [&] { copy(true); });
}

void Panels::copy_interleaving(Scope& outer, Pointer panel, const Matrix& from, Value columns,
                               Value first_step, Value steps) const {
  Scope scope(outer);
  const Value channels = scope.emit(shape_.channels);
  const Value tap_steps = max(scope.emit(shape_.tap_steps()), 1);
  const int lanes = current_target().lanes;
  const int step_depth = shape_.step_depth;
  loop(steps, [&](Value index) {
    const Value tap = shape_.taps == 1 ? Value(0) : (first_step + index) / tap_steps;
    const Value channel = (first_step + index - tap * tap_steps) * step_depth;
    // The left operand has zeros where the depth is padded, so any integer may stand there.
    std::vector<Value> depths;
    for (int i = 0; i < step_depth; ++i) depths.push_back(tap * channels + min(channel + i, channels - 1));
    const auto copy = [&](Value column, int count) {
      std::vector<Value> parts;
      for (const Value depth : depths)
        parts.push_back(scratch_encoding_.encode(from.at(depth, column).load(count)));
      const Pointer to = panel + (index * width_ + column) * step_depth;
      if (count > 1) return to.store(interleave(parts));
      for (int i = 0; i < step_depth; ++i) (to + i).store(parts[i]);
    };
    Value done = 0;
    if (from.column_stride.constant() == 1) {
      done = columns / lanes * lanes;
      loop(0, done, lanes, [&](Value column) { copy(column, lanes); });
    }
    loop(done, columns, 1, [&](Value column) { copy(column, 1); });
  });
}

}  // namespace relay::compiler::codegen
