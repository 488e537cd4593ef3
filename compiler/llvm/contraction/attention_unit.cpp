// The method of attention_panels.cpp, with both products on a matrix unit. The unit works on one panel while
// the vector units work on another.
//
//   in parallel, for each batch and block of panels:
//     take the queries apart
//     for each block of positions:
//       take the keys and the values apart
//       for each panel:
//         the next panel's products = keys * queries; meanwhile, this panel's weights = exp(scores - peak)
//         sums = sums * correction + values * weights; meanwhile, the next panel's scores and peak
//     store epilogue(sums / total), transposed back

#include "compiler/llvm/contraction/attention.h"
#include "compiler/llvm/contraction/even_split.h"
#include "compiler/llvm/contraction/unit_lines.h"
#include "compiler/llvm/expr/math.h"

namespace relay::compiler::codegen {
namespace {

class UnitAttention : Attention {
 public:
  explicit UnitAttention(const Attention& attention)
      : Attention(attention),
        unit_micro_(*schedule.unit),
        unit_(*unit_micro_.unit),
        lanes_(target.lanes),
        width_(unit_.vectors * lanes_),
        depth_groups_(divide_up(*depth.constant(), unit_.steps)),
        column_tiles_(divide_up(*columns.constant(), unit_.rows)),
        padded_columns_(column_tiles_ * unit_.rows),
        block_groups_(divide_up(schedule.position_block, unit_.steps)),
        block_positions_(block_groups_ * unit_.steps),
        key_plane_bytes_((block_positions_ | 1) * line_bytes()),
        value_plane_bytes_((padded_columns_ | 1) * line_bytes()) {}

  Value emit() {
    const Value panels = ceil_div(rows, width_);
    const Value block_panels = min(panels, schedule.panel_block);
    has_failed_ = scratch_.reserve(DType::Bool, 1);
    states_ = scratch_.reserve(kFloat, block_panels * state_size());
    queries_ = scratch_.reserve(DType::UInt8, block_panels * (depth_groups_ * panel_group_bytes(unit_)));
    keys_ = scratch_.reserve(DType::UInt8, depth_groups_ * unit_.planes() * key_plane_bytes_);
    values_ = scratch_.reserve(DType::UInt8, block_groups_ * unit_.planes() * value_plane_bytes_);
    scores_ = scratch_.reserve(kFloat, block_positions_ * width_);
    weights_ = scratch_.reserve(DType::UInt8, block_groups_ * panel_group_bytes(unit_));
    floats_ = scratch_.reserve(kFloat, std::max(depth_groups_ * unit_.steps, padded_columns_) *
                                           std::max<int64_t>(block_positions_, width_));
    scratch_.allocate();
    loop(thread_count(), [&](Value worker) { scratch_.at(has_failed_, worker).store(false); });

    const Value cycles = batches * panels * (positions + 16) * (depth + columns + 16) / 2;
    parallel_ranges(batches * panels, cycles, [&](Value begin, Value end, Value worker) {
      worker_ = worker;
      flaws_ = Variable(Value::zero(DType::Int32, lanes_));
      unit_.acquire();
      for_each_stretch(begin, end, panels, [&](Value index, Value first, Value stop) {
        Scope batch(scope);
        bind_batch(batch, kernel.batch, index);
        const EvenSplit blocks(stop - first, schedule.panel_block);
        loop(blocks.count(),
             [&](Value block) { emit_block(batch, first + blocks.begin(block), blocks.size(block)); });
      });
      unit_.release();
      when(any_lane(flaws_.get() != 0), [&] { scratch_.at(has_failed_, worker).store(true); });
    });

    const Variable has_failed(false);
    loop(thread_count(),
         [&](Value worker) { has_failed.set(has_failed.get() | scratch_.at(has_failed_, worker).load()); });
    return has_failed.get();
  }

 private:
  /// What a panel keeps from one block of positions to the next. The floats are rows of `width_`.
  struct Panel {
    Value first_row;
    Value rows;
    Pointer peak;
    Pointer total;
    Pointer sums;
    Pointer queries;
  };

  struct Positions {
    Value first;
    Value count;
    Value groups;
  };

  int64_t state_size() const { return (padded_columns_ + 2) * width_; }
  Pointer region(const WorkerScratch::Region& which) const { return scratch_.at(which, worker_); }

  Panel panel_at(Value first_panel, Value index) const {
    const Pointer state = region(states_) + index * state_size();
    const Value row = (first_panel + index) * width_;
    const bool all_whole = floor_mod(kernel.row.extent(), width_) == Dim(0);
    return {row,
            all_whole ? Value(width_) : min(rows - row, width_),
            state,
            state + width_,
            state + 2 * width_,
            region(queries_) + index * (depth_groups_ * panel_group_bytes(unit_))};
  }

  /// Covers the `part`-th of `parts` shares of 0 to `count` - 1.
  static void loop_share(int64_t count, Value part, int64_t parts, Value limit,
                         const std::function<void(Value)>& body) {
    loop(part * count / parts, min((part + 1) * count / parts, limit), 1, body);
  }

  void start(const Panel& panel, const Matrix& queries) const {
    panel.peak.store(minus_infinity(width_));
    zero_elements(panel.total, (padded_columns_ + 1) * width_);
    const Pointer floats = region(floats_);
    when((panel.rows < width_) | (depth < depth_groups_ * unit_.steps),
         [&] { zero_elements(floats, depth_groups_ * unit_.steps * width_); });
    copy_matrix(floats, width_, queries.from(panel.first_row, 0).transposed(), depth, panel.rows, lanes_);
    loop(depth_groups_, [&](Value group) {
      write_panel_parts(unit_, panel.queries + group * panel_group_bytes(unit_),
                        floats + group * (unit_.steps * width_), 0, plane_vectors(unit_));
    });
  }

  void write_rows(Pointer to, int64_t plane_bytes, Matrix from, Value count, Value length) const {
    if (from.column_stride.constant() != 1 || from.first.dtype() != kFloat) {
      copy_matrix(region(floats_), length, from, count, length, lanes_);
      from = {region(floats_), length, 1};
    }
    loop(count, [&](Value row) {
      write_row(unit_micro_, to + row * line_bytes(), plane_bytes, from.at(row, 0), length, 0,
                ceil_div(length, unit_.steps));
    });
  }

  void emit_block(Scope& outer, Value first_panel, Value panels) const {
    Scope batch(outer);
    const Matrix queries = locate(batch, query);
    const Matrix keys = locate(batch, key).transposed();
    const Matrix values = locate(batch, value).transposed();
    loop(panels, [&](Value index) { start(panel_at(first_panel, index), queries); });
    const EvenSplit blocks(ceil_div(positions, unit_.steps), block_groups_);
    loop(blocks.count(), [&](Value block) {
      const Value first = blocks.begin(block) * unit_.steps;
      const Positions some = {first, min(positions - first, blocks.size(block) * unit_.steps),
                              blocks.size(block)};
      const auto [begin, end] = panels_that_see(batch, first_panel, panels, some);
      when(begin < end, [&, begin = begin, end = end] {
        write_rows(region(keys_), key_plane_bytes_, keys.from(first, 0), some.count, depth);
        write_rows(region(values_), value_plane_bytes_, values.from(0, first), columns, some.count);
        const Variable peak(minus_infinity(width_));
        loop(begin - 1, end, 1, [&](Value index) {
          const Panel panel = panel_at(first_panel, max(index, begin));
          const Panel next = panel_at(first_panel, min(index + 1, end - 1));
          const Stage stage = {some, panel, index >= begin, next, index + 1 < end};
          weigh(stage, peak.get());
          peak.set(add_values(batch, stage));
        });
      });
    });
    loop(panels, [&](Value index) { finish(batch, panel_at(first_panel, index)); });
  }

  /// From the first panel that sees any of the positions to the last.
  std::pair<Value, Value> panels_that_see(Scope& batch, Value first_panel, Value panels,
                                          const Positions& some) const {
    if (!visible.hides_any()) return {0, panels};
    const Variable begin(panels);
    const Variable end(0);
    loop(panels, [&](Value index) {
      const Panel panel = panel_at(first_panel, index);
      when(visible.meets(visible.for_rows(batch, panel.first_row, panel.rows), some.first, some.count), [&] {
        begin.set(min(begin.get(), index));
        end.set(index + 1);
      });
    });
    return {begin.get(), end.get()};
  }

  /// The first stage has only a next panel, and the last has none.
  struct Stage {
    Positions positions;
    Panel panel;
    Value has_panel;
    Panel next;
    Value has_next;
  };

  /// Turns the panel's scores into weights, and corrects its earlier sums. The next panel's products take the
  /// place of each group of scores as soon as it is used.
  void weigh(const Stage& stage, Value peak) const {
    const Value shift = shift_for(peak);
    const Value shifts = concatenate(std::vector(2, shift));
    const int half = unit_.steps / 2;
    const Variable total(Value::zero(kFloat, width_));
    loop(stage.positions.groups, [&](Value tile) {
      const Pointer scores = region(scores_) + tile * (unit_.steps * width_);
      const auto weigh_pair = [&](Value i) {
        const Value pair[] = {(scores + i * width_).load(width_),
                              (scores + (i + half) * width_).load(width_)};
        const Value weights = exp_of_nonpositive(concatenate(pair) - shifts);
        total.set(total.get() + (slice(weights, 0, width_) + slice(weights, width_, width_)));
        for (int vector = 0; vector < unit_.vectors; ++vector) {
          write_planes(unit_,
                       region(weights_) +
                           (tile * panel_group_bytes(unit_) + (i * unit_.vectors + vector) * line_bytes()),
                       unit_.parts->of_columns(slice(weights, vector * lanes_, lanes_),
                                               slice(weights, width_ + vector * lanes_, lanes_)));
        }
      };
      const Pointer keys = region(keys_) + tile * (unit_.rows * line_bytes());
      unit_.emit(
          {.rows = select(stage.has_next, min(stage.positions.count - tile * unit_.rows, unit_.rows), 0),
           .groups = depth_groups_,
           .left = [&](Value group) { return keys + group * (unit_.planes() * key_plane_bytes_); },
           .left_plane_bytes = key_plane_bytes_,
           .panel = stage.next.queries,
           .sums = scores,
           .resumes = false,
           .meanwhile =
               [&](Value group, int plane) {
                 loop_share(half, group * unit_.planes() + plane, depth_groups_ * unit_.planes(),
                            select(stage.has_panel, half, 0), weigh_pair);
               }});
    });
    when(stage.has_panel, [&] {
      const Panel& panel = stage.panel;
      const Value correction = exp_of_nonpositive(panel.peak.load(width_) - shift);
      panel.peak.store(peak);
      panel.total.store(multiply_add(panel.total.load(width_), correction, total.get()));
      loop(select(stage.positions.first > 0, columns, 0), [&](Value column) {
        (panel.sums + column * width_).store((panel.sums + column * width_).load(width_) * correction);
      });
    });
  }

  /// Also turns the next panel's products into scores, and returns their maxima with those of earlier blocks.
  Value add_values(Scope& batch, const Stage& stage) const {
    const Positions& some = stage.positions;
    const Pointer scores = region(scores_);
    const Variable peak(stage.next.peak.load(width_));
    Scope queries(batch);
    queries.bind_lanes(kernel.row, stage.next.first_row, width_, first_lanes(stage.next.rows, width_));
    queries.hoist(score);
    const auto score_at = [&](Value i) {
      const Value products = (scores + i * width_).load(width_);
      flaws_.set(flaws_.get() | non_finite_lanes(products));
      Scope element(queries);
      element.bind(kernel.position, some.first + i).bind_accumulator(products * unit_.parts->sum_factor);
      const Value scaled = element.emit_lanes(score);
      (scores + i * width_).store(scaled);
      peak.set(max(scaled, peak.get()));
    };
    loop(column_tiles_, [&](Value tile) {
      const Pointer values = region(values_) + tile * (unit_.rows * line_bytes());
      unit_.emit({.rows = select(stage.has_panel, min(columns - tile * unit_.rows, unit_.rows), 0),
                  .groups = some.groups,
                  .left = [&](Value group) { return values + group * (unit_.planes() * value_plane_bytes_); },
                  .left_plane_bytes = value_plane_bytes_,
                  .panel = region(weights_),
                  .sums = stage.panel.sums + tile * (unit_.rows * width_),
                  .resumes = some.first > 0,
                  .meanwhile =
                      [&](Value group, int plane) {
                        const Value first = group * unit_.steps;
                        loop_share(unit_.steps, tile * unit_.planes() + plane, column_tiles_ * unit_.planes(),
                                   select(stage.has_next, some.count - first, 0),
                                   [&](Value i) { score_at(first + i); });
                      }});
    });
    loop(some.count, some.groups * unit_.steps, 1,
         [&](Value i) { (scores + i * width_).store(minus_infinity(width_)); });
    return peak.get();
  }

  void finish(Scope& batch, const Panel& panel) const {
    const Value factor = normalizer(panel.total.load(width_)) * unit_.parts->sum_factor;
    const Value exists = first_lanes(panel.rows, width_);
    loop(columns, [&](Value column) {
      const Pointer place = panel.sums + column * width_;
      flaws_.set(flaws_.get() | non_finite_lanes(place.load(width_, exists)));
      place.store(place.load(width_) * factor);
    });
    const Pointer results = region(floats_);
    copy_matrix(results, padded_columns_, {panel.sums, 1, width_}, width_, padded_columns_, lanes_);
    output.store_block(batch, {results, padded_columns_, panel.rows, padded_columns_}, lanes_,
                       panel.first_row, 0);
  }

  const MicroKernel& unit_micro_;
  /// A tile has as many rows as a group has steps, so a tile of scores becomes a group of weights.
  const MatrixUnit& unit_;
  const int lanes_;
  const int width_;
  const int64_t depth_groups_;
  const int64_t column_tiles_;
  const int64_t padded_columns_;
  const int64_t block_groups_;
  const int64_t block_positions_;
  const int64_t key_plane_bytes_;
  const int64_t value_plane_bytes_;
  WorkerScratch scratch_;
  WorkerScratch::Region has_failed_;
  WorkerScratch::Region states_;
  WorkerScratch::Region queries_;
  WorkerScratch::Region keys_;
  WorkerScratch::Region values_;
  WorkerScratch::Region scores_;
  WorkerScratch::Region weights_;
  /// For whatever is being transposed.
  WorkerScratch::Region floats_;
  Value worker_;
  /// Has a bit set once the unit has given a sum that is not finite.
  Variable flaws_;
};

}  // namespace

Value try_attention_on_unit(const Attention& attention) { return UnitAttention(attention).emit(); }

}  // namespace relay::compiler::codegen
