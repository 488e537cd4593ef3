#include "compiler/llvm/contraction/unit_rows.h"

namespace relay::compiler::codegen {

UnitRows::UnitRows(Scope& scope, const ProductShape& shape, const ProductSchedule& schedule)
    : grid_(scope.code().kernel(), shape),
      micro_(schedule.tile.micro_kernel),
      unit_(*micro_.unit),
      source_type_(scope.code().buffer(grid_.source.buffer).dtype()),
      channels_(scope.emit(shape.channels)),
      tap_groups_(scope.emit(shape.tap_steps()) / unit_.steps),
      origin_(scope.code().band() ? scope.code().band()->first : Value(0)),
      run_length_(scope.code().band() ? scope.code().band()->count : scope.emit(grid_.run_length)),
      run_pitch_(scope.emit(grid_.run_pitch)),
      run_tiles_(ceil_div(max(run_length_, 0), unit_.rows)),
      tiles_(select(scope.emit(shape.rows) > 0, scope.emit(grid_.runs) * run_tiles_, 0)),
      reach_(scope.emit(grid_.reach)),
      taps_(shape.taps) {
  for (const UnitGrid::Axis& axis : grid_.axes) {
    axes_.push_back({scope.emit(axis.input), scope.emit(axis.output), scope.emit(axis.padding_before),
                     max(scope.emit(axis.extent), 1), scope.emit(axis.pitch)});
  }
  const auto* convolution = std::get_if<ConvolutionKernel>(&scope.code().kernel().body);
  images_ = convolution != nullptr && !grid_.is_plain() ? scope.emit(convolution->batch) : Value(1);
}

UnitRows::Positions UnitRows::positions_of(Value tile) const {
  const Value run = grid_.runs == Dim(1) ? Value(0) : tile / max(run_tiles_, 1);
  const Value first = (tile - run * run_tiles_) * unit_.rows;
  const bool all_whole = (run_length_ % unit_.rows).constant() == 0;
  return {origin_ + run * run_pitch_ + first,
          all_whole ? Value(unit_.rows) : min(run_length_ - first, unit_.rows)};
}

void UnitRows::for_each_output(const Positions& tile,
                               const std::function<void(Value in_tile, Value count, Value row)>& body) const {
  if (!grid_.has_margins) return body(0, tile.count, tile.first);
  const Axis& last = axes_.back();
  for_each_stretch(tile.first, tile.first + tile.count, last.extent, [&](Value line, Value begin, Value end) {
    const Value in_tile = line * last.extent + begin - tile.first;
    Value is_output = begin < last.output;
    Value row = begin;
    Value pitch = last.output;
    for (size_t i = axes_.size() - 1; i-- > 0;) {
      const Value index = line % axes_[i].extent;
      is_output = is_output & (index < axes_[i].output);
      row = row + index * pitch;
      pitch = pitch * axes_[i].output;
      line = line / axes_[i].extent;
    }
    when(is_output, [&] { body(in_tile, min(end, last.output) - begin, row + line * pitch); });
  });
}

void UnitRows::reserve(WorkerScratch& scratch, Value tiles, Value groups) {
  scratch_ = &scratch;
  Value positions = tiles * unit_.rows + reach_;
  if (grid_.runs != Dim(1)) {
    const Value gaps = ceil_div(max(tiles - 1, 0), max(run_tiles_, 1));
    positions = positions + gaps * max(run_pitch_ - run_tiles_ * unit_.rows, 0);
  }
  // An odd number, so that the lines of one row fall in different sets of the cache.
  plane_lines_ = positions | 1;
  lines_ = scratch.reserve(DType::UInt8, plane_bytes() * groups * (grid_.phases * unit_.planes()));
  if (!grid_.is_plain()) padding_ = scratch.reserve(source_type_, channels_);
  if (grid_.joined_taps > 1) edges_ = scratch.reserve(source_type_, channels_ * unit_.rows);
}

UnitRows::Offsets UnitRows::offsets_of_tap(Value tap) const {
  Offsets offsets(axes_.size());
  for (size_t i = axes_.size(); i-- > 0;) {
    const UnitGrid::Axis& axis = grid_.axes[i];
    offsets[i] = axis.window == 1 ? Value(0) : (i == 0 ? tap : tap % axis.window) * axis.dilation;
    tap = tap / axis.window;
  }
  return offsets;
}

UnitRows::Offsets UnitRows::offsets_of_phase(Value phase) const {
  Offsets offsets(axes_.size());
  for (size_t i = axes_.size(); i-- > 0;) {
    offsets[i] = phase % grid_.axes[i].phases;
    phase = phase / grid_.axes[i].phases;
  }
  return offsets;
}

std::function<Pointer(Value x)> UnitRows::read_line(Scope& outer, Value worker, Value line,
                                                    const Offsets& offsets) const {
  Scope scope(outer);
  const Matrix source = locate(scope, grid_.source);
  if (grid_.is_plain()) return [source](Value x) { return source.at(x, 0); };

  const auto coordinate = [this, offsets](size_t i, Value index) {
    return index * grid_.axes[i].stride + offsets[i] - axes_[i].padding;
  };
  const auto is_within = [this](size_t i, Value at) {
    return cast(DType::UInt64, at) < cast(DType::UInt64, axes_[i].input);
  };
  const size_t last = axes_.size() - 1;
  const Value first_position = line * axes_[last].extent;
  Value is_inside = true;
  Value first_pixel = 0;
  Value pitch = axes_[last].input;
  for (size_t i = last; i-- > 0;) {
    const Value at = coordinate(i, line % axes_[i].extent);
    is_inside = is_inside & is_within(i, at);
    first_pixel = first_pixel + at * pitch;
    pitch = pitch * axes_[i].input;
    line = line / axes_[i].extent;
  }
  is_inside = is_inside & (line < images_);
  first_pixel = first_pixel + line * pitch;
  const Pointer padding = scratch_->at(padding_, worker);
  return [=, this](Value x) {
    const Value at = coordinate(last, x);
    const Pointer pixel = source.at(first_pixel + at, 0);
    if (grid_.joined_taps == 1) return select(is_inside & is_within(last, at), pixel, padding);
    const Value is_whole = (at >= 0) & (at + grid_.joined_taps <= axes_[last].input);
    const Pointer edge = scratch_->at(edges_, worker) + (first_position + x) % unit_.rows * channels_;
    when(is_inside & ~is_whole, [&] {
      const Value pixel_channels = channels_ / grid_.joined_taps;
      loop(grid_.joined_taps, [&](Value tap) {
        const Pointer from = select(is_within(last, at + tap), pixel + tap * pixel_channels, padding);
        copy_run(edge + tap * pixel_channels, from, pixel_channels, current_target().lanes);
      });
    });
    return select(is_inside, select(is_whole, pixel, edge), padding);
  };
}

void UnitRows::fill(Scope& scope, const Block& block, Value last_tile) const {
  const Positions last = positions_of(last_tile);
  const Value end = last.first + last.count + reach_;
  const Pointer lines = scratch_->at(lines_, block.worker);
  const auto copy_line = [&](Value phase, Value line, Value first, Value stop) {
    const auto source = read_line(scope, block.worker, line, offsets_of_phase(phase));
    const Pointer start = lines + (phase * block.groups * unit_.planes() * plane_bytes() +
                                   (line * axes_.back().extent - block.first_position) * line_bytes());
    loop(first, stop, 1, [&](Value x) {
      write_row(micro_, start + x * line_bytes(), plane_bytes(), source(x), channels_, block.first_group,
                block.groups);
    });
  };
  if (grid_.is_plain()) return copy_line(0, 0, block.first_position, end);
  fill_elements(scratch_->at(padding_, block.worker), channels_,
                std::get<ConvolutionKernel>(scope.code().kernel().body).padding_level);
  for_each_stretch(block.first_position, end, axes_.back().extent, [&](Value line, Value first, Value stop) {
    loop(grid_.phases, [&](Value phase) { copy_line(phase, line, first, stop); });
  });
}

Pointer UnitRows::line_at(const Block& block, Value position, Value group) const {
  const Value tap = taps_ == 1 ? Value(0) : group / tap_groups_;
  const Offsets offsets = offsets_of_tap(tap);
  Value phase = 0;
  for (size_t i = 0; i < axes_.size(); ++i) {
    const UnitGrid::Axis& axis = grid_.axes[i];
    phase = phase * axis.phases + offsets[i] % axis.stride;
    position = position + offsets[i] / axis.stride * axes_[i].pitch;
  }
  const Value planes =
      (phase * block.groups + group - tap * tap_groups_ - block.first_group) * unit_.planes();
  return scratch_->at(lines_, block.worker) +
         (planes * plane_bytes() + (position - block.first_position) * line_bytes());
}

Pointer UnitRows::source_at(Scope& scope, Value worker, Value position, Value tap) const {
  const Value line = grid_.is_plain() ? Value(0) : position / axes_.back().extent;
  return read_line(scope, worker, line, offsets_of_tap(tap))(position - line * axes_.back().extent);
}

std::pair<Pointer, Value> UnitRows::dense_source(Scope& outer, Value position) const {
  Scope scope(outer);
  const Matrix source = locate(scope, grid_.source);
  if (!grid_.is_plain() || source.row_stride.constant() != channels_.constant()) return {};
  return {source.at(position, 0).as(DType::UInt8), channels_ * size_of(source_type_)};
}

}  // namespace relay::compiler::codegen
