// Attention for many queries: positions are taken a block at a time, and the softmax is corrected as its
// maximum grows. A *panel* is the queries that one tile covers.
//
//   in parallel, for each batch and block of panels:
//     copy the queries, transposed
//     for each block of positions, for each panel:
//       scores = score(keys * queries), and peak = the largest so far
//       weights = exp(scores - peak), and correction = exp(the last peak - peak)
//       total = total * correction + the sum of the weights
//       sums = sums * correction + values * weights
//     store epilogue(sums / total), transposed back
//
// Both products are computed transposed, so that a vector's lanes are queries. Then keys and values are the
// operands that are broadcast, which may have any strides; the softmax needs no sum across lanes; and the
// scores come out laid out as the second product reads them.

#include "compiler/llvm/contraction/attention.h"
#include "compiler/llvm/contraction/even_split.h"
#include "compiler/llvm/expr/math.h"

namespace relay::compiler::codegen {
namespace {

/// An exponential is one long chain of operations, so this many are computed side by side.
constexpr int kInterleavedVectors = 4;
/// Fewer panels than this read the values in place.
constexpr int kMinPanelsForCopy = 4;

/// Queries in panels. A block of panels shares each block of keys and values while that is in cache.
class QueryPanels : Attention {
 public:
  explicit QueryPanels(const Attention& attention)
      : Attention(attention),
        width_(schedule.tile.vectors * target.lanes),
        padded_columns_(ceil_div(columns, target.lanes) * target.lanes),
        position_tiles_(positions, schedule.tile.rows),
        position_blocks_(position_tiles_.count(), divide_up(schedule.position_block, schedule.tile.rows)),
        column_tiles_(columns, schedule.tile.rows) {}

  void emit() {
    const Value panels = ceil_div(rows, width_);
    const Value block_panels = min(panels, schedule.panel_block);
    const Value block_positions = min(positions, round_up(schedule.position_block, schedule.tile.rows));
    states_ = scratch_.reserve(kFloat, block_panels * state_size());
    scores_ = scratch_.reserve(kFloat, (block_positions + kInterleavedVectors) * width_);
    values_ = scratch_.reserve(kFloat, max(block_positions, width_) * padded_columns_);
    if (is_narrow(key)) wide_keys_ = scratch_.reserve(kFloat, block_positions * depth);
    scratch_.allocate();
    const Value cycles =
        batches * panels * (positions + 8) * (depth + columns + 16) * schedule.tile.vectors / 2;
    parallel_ranges(batches * panels, cycles, [&](Value begin, Value end, Value worker) {
      worker_ = worker;
      for_each_stretch(begin, end, panels, [&](Value index, Value first, Value stop) {
        Scope batch(scope);
        bind_batch(batch, kernel.batch, index);
        loop(first, stop, max(block_panels, 1),
             [&](Value panel) { emit_block(batch, panel, min(stop - panel, block_panels)); });
      });
    });
  }

 private:
  /// What a panel keeps from one block of positions to the next. Each part is rows of `width_`.
  struct Panel {
    Value first_row;
    Value rows;
    Pointer peak;
    Pointer total;
    Pointer sums;
    Pointer queries;
  };

  Columns columns_of(Pointer rows_of_width) const {
    return columns_in_place(spaced(rows_of_width, target.lanes, schedule.tile.vectors), width_);
  }

  Value state_size() const { return (padded_columns_ + depth + 2) * width_; }

  Panel panel_at(Value first_panel, Value index) const {
    const Pointer state = scratch_.at(states_, worker_) + index * state_size();
    const Value row = (first_panel + index) * width_;
    const bool all_whole = floor_mod(kernel.row.extent(), width_) == Dim(0);
    return {row,
            all_whole ? Value(width_) : min(rows - row, width_),
            state,
            state + width_,
            state + 2 * width_,
            state + (padded_columns_ + 2) * width_};
  }

  void emit_block(Scope& outer, Value first_panel, Value panels) const {
    Scope batch(outer);
    const Matrix queries = locate(batch, query);
    const Matrix all_keys = locate(batch, key).transposed();
    const Matrix values = locate(batch, value);
    const auto for_each_panel = [&](const std::function<void(const Panel&)>& body) {
      loop(panels, [&](Value index) { body(panel_at(first_panel, index)); });
    };

    for_each_panel([&](const Panel& panel) {
      for (const Pointer& peak : spaced(panel.peak, target.lanes, schedule.tile.vectors))
        peak.store(minus_infinity(target.lanes));
      zero_elements(panel.total, (padded_columns_ + 1 + select(panel.rows < width_, depth, 0)) * width_);
      copy_matrix(panel.queries, width_, queries.from(panel.first_row, 0).transposed(), depth, panel.rows,
                  target.lanes);
    });
    const Value first_row = first_panel * width_;
    const VisibleKeys::Range seen =
        visible.for_rows(batch, first_row, min(rows - first_row, panels * width_));
    loop(position_blocks_.count(), [&](Value block) {
      const Value first_tile = position_blocks_.begin(block);
      const Value end_tile = position_blocks_.begin(block + 1);
      const Value first = position_tiles_.begin(first_tile);
      const Value count = position_tiles_.begin(end_tile) - first;
      when(visible.meets(seen, first, count), [&] {
        const bool may_stay = values.column_stride.constant() == 1 && !is_narrow(value);
        const Value copied = may_stay ? panels >= kMinPanelsForCopy : Value(true);
        when(copied, [&] { copy_values(values.from(first, 0), count); });
        const Matrix keys = widened_keys(all_keys, first, count);
        for_each_panel([&](const Panel& panel) {
          const VisibleKeys::Range own = visible.for_rows(batch, panel.first_row, panel.rows);
          when(visible.meets(own, first, count), [&] {
            const Value stop = visible.hides_any() ? tile_after(own.end, first_tile, end_tile) : end_tile;
            const Value used = position_tiles_.begin(stop) - first;
            multiply_keys(panel, keys, first_tile, stop);
            add_values(panel, values.from(first, 0), copied, count, used,
                       exponentiate(panel, used, apply_scores(batch, panel, first, used)));
          });
        });
      });
    });
    for_each_panel([&](const Panel& panel) { finish(batch, panel); });
  }

  /// The first tile from `first` on that starts at `position` or later, or else `end`.
  Value tile_after(Value position, Value first, Value end) const {
    const Variable tile(first);
    while_loop([&] { return (tile.get() < end) & (position_tiles_.begin(tile.get()) < position); },
               [&] { tile.set(tile.get() + 1); });
    return tile.get();
  }

  /// The keys, of which those from `first` on can be read as float32.
  Matrix widened_keys(const Matrix& keys, Value first, Value count) const {
    if (!is_narrow(key)) return keys;
    const Pointer copy = scratch_.at(wide_keys_, worker_);
    copy_matrix(copy, depth, keys.from(first, 0), count, depth, target.lanes);
    return {copy + -first * depth, depth, 1};
  }

  void multiply_keys(const Panel& panel, const Matrix& keys, Value first_tile, Value end_tile) const {
    const Value first = position_tiles_.begin(first_tile);
    loop(first_tile, end_tile, 1, [&](Value index) {
      const Value position = position_tiles_.begin(index);
      const Value size = position_tiles_.size(index);
      position_tiles_.for_height(size, [&](int height) {
        const Tile tile(micro.accumulator, height, schedule.tile.vectors);
        tile.accumulate(
            micro,
            {.left = position_tiles_.existing(spaced(keys.at(position, 0), keys.row_stride, height), size),
             .left_step = keys.column_stride,
             .right = columns_of(panel.queries)},
            depth, position_tiles_.is_common(height));
        tile.store(scratch_.at(scores_, worker_) + (position - first) * width_, width_);
      });
    });
  }

  /// Turns a block's products into scores in place. Returns their maxima with those of the earlier blocks.
  Value apply_scores(Scope& batch, const Panel& panel, Value first, Value count) const {
    const Pointer scores = scratch_.at(scores_, worker_);
    const Variable peak(panel.peak.load(width_));
    const auto apply = [&](Value mask) {
      Scope queries(batch);
      queries.bind_lanes(kernel.row, panel.first_row, width_, mask);
      queries.hoist(score);
      loop(count, [&](Value i) {
        Scope element(queries);
        element.bind(kernel.position, first + i).bind_accumulator((scores + i * width_).load(width_));
        const Value scaled = element.emit_lanes(score);
        (scores + i * width_).store(scaled);
        peak.set(max(scaled, peak.get()));
      });
    };
    when(panel.rows == width_, [&] { apply({}); }, [&] { apply(first_lanes(panel.rows, width_)); });
    return peak.get();
  }

  /// Turns a block's scores into weights in place. Returns the factors that correct the earlier blocks' sums.
  Pointer exponentiate(const Panel& panel, Value count, Value peak) const {
    const Pointer scores = scratch_.at(scores_, worker_);
    const int together = std::max(kInterleavedVectors / schedule.tile.vectors, 1);
    for (int i = 0; i + 1 < together; ++i) (scores + (count + i) * width_).store(minus_infinity(width_));
    const Value shift = shift_for(peak);
    const Value shifts = concatenate(std::vector(together, shift));
    const Variable total(Value::zero(kFloat, width_));
    loop(0, count, together, [&](Value first) {
      const Value weights = exp_of_nonpositive((scores + first * width_).load(together * width_) - shifts);
      (scores + first * width_).store(weights);
      for (int i = 0; i < together; ++i) total.set(total.get() + slice(weights, i * width_, width_));
    });

    const Pointer corrections = Pointer::on_stack(kFloat, width_);
    const Value correction = exp_of_nonpositive(panel.peak.load(width_) - shift);
    corrections.store(correction);
    panel.peak.store(peak);
    panel.total.store(multiply_add(panel.total.load(width_), correction, total.get()));
    return corrections;
  }

  /// A tile reads a few values from every position. In place, it uses a part of each cache line that it
  /// loads, and the lines fall in the same few sets. The copy is (tile, position, column).
  void copy_values(const Matrix& values, Value count) const {
    loop(column_tiles_.count(), [&](Value index) {
      const Value column = column_tiles_.begin(index);
      const Pointer to = scratch_.at(values_, worker_) + column * count;
      for_size(column_tiles_.size(index), column_tiles_.sizes(), [&](int size) {
        loop(count, [&](Value i) {
          (to + i * size).store(cast(kFloat, values.at(i, column).load_strided(values.column_stride, size)));
        });
      });
    });
  }

  /// A copy has `copied_count` positions, of which the panel sees `count`.
  void add_values(const Panel& panel, const Matrix& values, Value copied, Value copied_count, Value count,
                  Pointer corrections) const {
    loop(column_tiles_.count(), [&](Value index) {
      const Value column = column_tiles_.begin(index);
      const Pointer first = select(copied, scratch_.at(values_, worker_) + column * copied_count,
                                   values.at(0, column).as(kFloat));
      const std::vector<int> sizes = column_tiles_.sizes();
      for_size(column_tiles_.size(index), sizes, [&](int size) {
        const Tile tile(micro.accumulator, size, schedule.tile.vectors);
        tile.load(panel.sums + column * width_, width_);
        tile.scale_columns(
            [&](int vector) { return (corrections + vector * target.lanes).load(target.lanes); });
        tile.accumulate(micro,
                        {.left = spaced(first, 1, size),
                         .left_step = select(copied, size, values.row_stride),
                         .right = columns_of(scratch_.at(scores_, worker_))},
                        count, size + 1 >= sizes[0]);
        tile.store(panel.sums + column * width_, width_);
      });
    });
  }

  /// Normalises the sums and turns them back into rows, in the memory that the values no longer need.
  void finish(Scope& batch, const Panel& panel) const {
    const int lanes = target.lanes;
    loop(0, width_, lanes, [&](Value lane) {
      const Value factor = normalizer((panel.total + lane).load(lanes));
      loop(columns, [&](Value column) {
        const Pointer place = panel.sums + (column * width_ + lane);
        place.store(place.load(lanes) * factor);
      });
    });
    const Pointer results = scratch_.at(values_, worker_);
    copy_matrix(results, padded_columns_, {panel.sums, 1, width_}, width_, padded_columns_, lanes);
    output.store_block(batch, {results, padded_columns_, panel.rows, padded_columns_}, lanes, panel.first_row,
                       0);
  }

  const int width_;
  const Value padded_columns_;
  const TileSplit position_tiles_;
  /// Splits the tiles.
  const EvenSplit position_blocks_;
  const EvenSplit column_tiles_;
  WorkerScratch scratch_;
  WorkerScratch::Region states_;
  WorkerScratch::Region scores_;
  WorkerScratch::Region values_;
  WorkerScratch::Region wide_keys_;
  Value worker_;
};

}  // namespace

void emit_query_panels(const Attention& attention) { QueryPanels(attention).emit(); }

}  // namespace relay::compiler::codegen
