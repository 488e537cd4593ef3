// The loop nest of matrix products and convolutions.
//
// A *tile* is the sums that stay in registers: a few rows by one strip. A *panel* is the packed columns of
// the right operand that a tile of many rows covers. A *strip* is one panel, or several for a tile of so few
// rows that it would leave the multipliers idle. A *pass* is a stretch of the depth.
//
//   in parallel, for each batch and block of rows:
//     make the rows readable
//     for each block of strips:
//       for each pass:
//         make the panels readable
//         for each strip, for each tile of rows (or the other way round):
//           sums = 0 in the first pass, else those that the last pass left in scratch
//           sums += rows * strip, by the micro-kernel
//           in the last pass store epilogue(sums), else leave them in scratch

#include "compiler/llvm/contraction/product.h"

#include <algorithm>

#include "compiler/llvm/contraction/even_split.h"
#include "compiler/llvm/contraction/panels.h"

namespace relay::compiler::codegen {
namespace {

/// Two multiply-adds start in each cycle and take four, so fewer sums than this leave the multipliers idle.
constexpr int kBusySums = 8;
/// With fewer rows than this for each, threads would wait for the weights if all of them read the whole.
constexpr int64_t kMinRowsPerThread = 48;
/// Past this depth, a tile's trip through memory on its way out is lost in the time that its sums take.
constexpr int64_t kMaxStepsForDirectOutput = 512;

std::vector<Pointer> moved(std::vector<Pointer> pointers, Value elements) {
  for (Pointer& pointer : pointers) pointer = pointer + elements;
  return pointers;
}

/// Points at zeros those of a tile's rows whose segment is padding. Gives whether any other is left.
Value replace_padding(std::vector<Pointer>& rows, const LeftOperand::Block& block, Value row, Value size,
                      Value segment) {
  if (!block.segments_present) return true;
  Value any = false;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Value is_present = ((block.segments_present(row + min(i, size - 1)) >> segment) & 1) != 0;
    rows[i] = select(is_present, rows[i], block.zeros);
    any = any | is_present;
  }
  return any;
}

/// The work is a list of (batch, block of rows, strip), which threads divide among them. With one block of
/// rows they divide the weights, and each meets its own share again on the next call.
class ProductNest {
 public:
  /// A strip is `strip_panels` panels. There are no rows, or at least `least_rows`.
  ProductNest(Scope& scope, const ProductSchedule& schedule, const ProductShape& shape, LeftOperand& left,
              const Output& output, Value rows, int64_t least_rows, int strip_panels)
      : scope_(scope),
        lanes_(scope.code().target().lanes),
        schedule_(schedule),
        micro_(schedule.tile.micro_kernel),
        tile_rows_(schedule.tile.rows),
        shape_(shape),
        left_(left),
        output_(output),
        strip_panels_(strip_panels),
        width_(strip_panels * schedule.tile.vectors * lanes_),
        origin_(scope.code().band() ? scope.code().band()->first : Value(0)),
        rows_(rows),
        columns_(scope.emit(shape.columns)),
        steps_(scope.emit(shape.steps())),
        strips_(ceil_div(columns_, width_)),
        tiles_(rows, tile_rows_, least_rows),
        in_place_(shares_packed_panels(schedule) || (schedule.packing && has_one_tile())),
        blocks_(split_rows()),
        block_tiles_(min(tiles_.count(), divide_up(schedule.row_block, tile_rows_))),
        pass_steps_(steps_per_pass()),
        block_strips_(has_passes() || !in_place_ ? min(strips_, schedule.panel_block) : strips_),
        panels_(shape, schedule, in_place_, scratch_, block_strips_,
                has_passes() ? min(steps_, pass_steps_) : steps_) {}

  void emit() {
    // The last tile may look up a row that it lacks.
    left_.reserve(scratch_, min(rows_, block_tiles_ * tile_rows_) + 1);
    if (has_passes())
      partial_sums_ = scratch_.reserve(shape_.accumulator, block_strips_ * block_tiles_ * tile_size());
    scratch_.allocate();
    if (rereads_weights_just_past_cache()) goes_backwards_ = alternates_between_calls();

    const Value batches = scope_.emit(product(extents_of(shape_.batch)));
    // With few rows the time goes to reading the weights, and with little depth to writing the output.
    const Value cycles = batches * max(rows_, 4) * strips_ * (steps_ + 4) * (width_ / lanes_) /
                         std::max(int(1 / micro_.cycles), 2);
    parallel_ranges(batches * blocks_.count() * strips_, cycles, [&](Value begin, Value end, Value worker) {
      worker_ = worker;
      for_each_stretch(begin, end, strips_, [&](Value index, Value first_strip, Value end_strip) {
        Scope scope(scope_);
        const Value blocks = max(blocks_.count(), 1);
        bind_batch(scope, shape_.batch, batches.constant() == 1 ? Value(0) : index / blocks);
        emit_rows(scope, index, batches.constant() == 1 ? index : index % blocks, first_strip, end_strip);
      });
    });
  }

 private:
  /// One pass over a block of rows and a block of strips.
  struct Pass {
    LeftOperand::Block left;
    Value first_row;
    Value first_tile;
    Value tiles;
    Panels::Block right;
    Value first_strip;
    Value strips;
    Value first_step;
    Value steps;
    Value is_last;
  };

  EvenSplit split_rows() const {
    const int64_t most = divide_up(schedule_.row_block, tile_rows_);
    // Each block would make the panels anew.
    if (!schedule_.packing) return {tiles_.count(), most};
    const int64_t least_rows = in_place_ ? kMinRowsPerThread : kRowsToHideDecoding;
    return split_among_threads(tiles_.count(), most, divide_up(least_rows, tile_rows_));
  }

  /// A recurrent layer multiplies one row by the same weights again and again. Read always in one order,
  /// weights somewhat larger than the cache are all evicted before their next use.
  bool rereads_weights_just_past_cache() const {
    if (strip_panels_ == 1 || !in_place_) return false;
    const int64_t bytes = *(strips_ * steps_).constant() * strip_panels_ * step_bytes();
    const int64_t cache_bytes = scope_.code().target().core.second_level.bytes;
    return bytes > cache_bytes * 3 / 4 && bytes <= 8 * cache_bytes;
  }

  Value first_row_of(Value tile) const { return origin_ + tiles_.begin(tile); }
  int panel_width() const { return width_ / strip_panels_; }
  int64_t step_bytes() const { return panels_.reader().step_bytes(); }
  int64_t tile_size() const { return int64_t{tiles_.heights()[0]} * width_; }
  bool has_one_tile() const { return tiles_.count().constant() == 1; }
  bool has_passes() const { return pass_steps_ != 0; }
  int64_t segment_steps() const { return *steps_.constant() / left_.segments(); }

  /// 0 for the whole depth. A pass takes whole segments. A lone tile reads each weight once, so it has no use
  /// for passes unless the panels are made as it goes.
  int64_t steps_per_pass() const {
    int64_t steps = schedule_.depth_block;
    if (steps == 0 || steps_.constant() == 0 || (in_place_ && has_one_tile())) return 0;
    if (left_.segments() > 1) steps = round_up(steps, segment_steps());
    return steps_.constant() && *steps_.constant() <= steps ? 0 : steps;
  }

  void emit_rows(Scope& scope, Value label, Value block, Value first_strip, Value end_strip) {
    Pass pass;
    const bool one_block = blocks_.count().constant() == 1;
    pass.first_tile = one_block ? Value(0) : blocks_.begin(block);
    pass.tiles = one_block ? tiles_.count() : blocks_.size(block);
    pass.first_row = first_row_of(pass.first_tile);
    const Value rows = first_row_of(pass.first_tile + pass.tiles) - pass.first_row;
    pass.left = left_.prepare(scope, pass.first_row, rows, scratch_, worker_,
                              [&](const Body& fill) { scratch_.fill_once(worker_, label, fill); });

    loop(first_strip, end_strip, max(block_strips_, 1), [&](Value strip) {
      pass.first_strip = strip;
      pass.strips = min(end_strip - strip, block_strips_);
      if (!has_passes()) return emit_pass(scope, pass, 0, steps_, true);
      const bool even = steps_.constant() && *steps_.constant() % pass_steps_ == 0;
      loop(0, max(steps_, 1), pass_steps_, [&](Value step) {
        emit_pass(scope, pass, step, even ? Value(pass_steps_) : min(steps_ - step, pass_steps_),
                  step + pass_steps_ >= steps_);
      });
    });
  }

  void emit_pass(Scope& scope, Pass pass, Value first_step, Value steps, Value is_last) {
    pass.first_step = first_step;
    pass.steps = steps;
    pass.is_last = is_last;
    pass.right = panels_.prepare(scope, pass.first_strip, pass.strips, first_step, steps, worker_);
    schedule_.rows_outermost ? emit_rows_outermost(scope, pass) : emit_strips_outermost(scope, pass);
  }

  /// Rows come from memory. While a tile works on its own, each strip fetches a share of the next tile's.
  void emit_rows_outermost(Scope& scope, const Pass& pass) const {
    const bool fetches_rows = pass.left.is_dense && !has_passes() && !has_one_tile();
    const Value share = ceil_div(tile_rows_ * micro_.row_step_bytes(), max(pass.strips, 1));
    loop(pass.tiles, [&](Value tile) {
      const Pointer next =
          fetches_rows ? pass.left.rows(first_row_of(pass.first_tile + tile + 1) - pass.first_row, 1)[0].as(
                             DType::UInt8)
                       : Pointer();
      loop(pass.strips, [&](Value strip) {
        emit_tile(scope, pass, tile, strip,
                  fetches_rows ? Prefetch{next + strip * share * pass.steps, share} : Prefetch());
      });
    });
  }

  /// Weights come from memory. While the tiles work on one panel, each fetches its share of the next.
  void emit_strips_outermost(Scope& scope, const Pass& pass) const {
    const bool fetches_panel = schedule_.packing && strip_panels_ == 1;
    const int64_t fetched_step = in_place_ ? step_bytes() : pass.right.packed_step_bytes;
    const int streams = micro_.prefetch_streams;
    const Value share = ceil_div(fetched_step, max(pass.tiles, 1) * streams);
    loop(pass.strips, [&](Value turn) {
      const Value strip = select(goes_backwards_, pass.strips - 1 - turn, turn);
      const Pointer next = in_place_ ? next_panel(pass, strip) : pass.right.next_packed;
      loop(pass.tiles, [&](Value tile) {
        Prefetch prefetch =
            panels_.source_prefetch(scope, pass.first_strip + strip + 1, pass.first_step, tile);
        if (fetches_panel)
          prefetch = {next + tile * share * pass.steps, share, streams, pass.steps * fetched_step / streams};
        emit_tile(scope, pass, tile, strip, prefetch);
      });
    });
  }

  Pointer next_panel(const Pass& pass, Value strip) const {
    const Value beside = (strip + 1) * pass.right.stride;
    if (!has_passes()) return pass.right.first + beside;
    const Value after_block =
        select(pass.is_last, beside - pass.first_step * step_bytes(), pass.steps * step_bytes());
    return pass.right.first + select(strip + 1 < pass.strips, beside, after_block);
  }

  /// A strip's panels lie far apart, so that from strip to strip each is one long run through memory, which
  /// the CPU fetches ahead best. In place of a panel past the matrix's last, that one is read again.
  std::vector<Pointer> panels_of(const Pass& pass, Value strip) const {
    std::vector<Pointer> panels;
    const Value last = ceil_div(columns_, panel_width()) - 1 - pass.first_strip;
    for (int i = 0; i < strip_panels_; ++i) {
      panels.push_back(pass.right.first +
                       (i == 0 ? strip : min(strip + strips_ * i, last)) * pass.right.stride);
    }
    return panels;
  }

  void accumulate(const Tile& tile, const Pass& pass, Value row, Value size, Value strip,
                  const Prefetch& prefetch) const {
    const std::vector<Pointer> rows =
        tiles_.existing(pass.left.rows(row - pass.first_row, tile.rows()), size);
    const std::vector<Pointer> panels = panels_of(pass, strip);
    const bool does_much_work = tiles_.is_common(tile.rows()) && strip_panels_ == 1;
    const auto add_run = [&](std::vector<Pointer> left, Value step_in_pass, Value steps) {
      TileOperands run = {.left = std::move(left), .left_step = pass.left.step, .prefetch = prefetch};
      std::vector<Pointer> bodies;
      for (const Pointer& panel : panels) bodies.push_back(panel + step_in_pass * step_bytes());
      run.right = panels_.reader().columns(std::move(bodies), pass.first_step + step_in_pass);
      if (prefetch.first.defined()) run.prefetch.first = prefetch.first + step_in_pass * prefetch.step;
      tile.accumulate(micro_, run, steps, does_much_work);
    };

    if (left_.segments() == 1) {
      add_run(moved(rows, pass.first_step * pass.left.step), 0, pass.steps);
    } else if (const int64_t run = segment_steps(); run > 0) {
      loop(pass.steps / run, [&](Value index) {
        const Value segment = pass.first_step / run + index;
        std::vector<Pointer> left = moved(rows, left_.segment_offset(segment));
        const Value is_needed = replace_padding(left, pass.left, row - pass.first_row, size, segment);
        when(is_needed, [&] { add_run(left, index * run, run); });
      });
    }
    when(pass.is_last, [&] { panels_.reader().finish(tile, panels, pass.first_step); });
  }

  /// Whether a copy of the epilogue for each register is worth its code.
  bool may_store_from_registers() const {
    return strip_panels_ == 1 && !has_passes() && output_.is_cheap() &&
           estimate(shape_.steps()) <= kMaxStepsForDirectOutput;
  }

  /// `tile` and `strip` count from the pass's first.
  void emit_tile(Scope& scope, const Pass& pass, Value tile, Value strip, const Prefetch& prefetch) const {
    const Value row = first_row_of(pass.first_tile + tile);
    const Value rows = tiles_.size(pass.first_tile + tile);
    const Value column = (pass.first_strip + strip) * panel_width();
    const Pointer sums =
        has_passes() ? scratch_.at(partial_sums_, worker_) + (strip * block_tiles_ + tile) * tile_size()
                     : Pointer::on_stack(shape_.accumulator, tile_size());

    // Only a whole tile of the commonest height is stored from its registers. The others go through memory,
    // and share a rolled loop.
    const int common_height = tiles_.commonest_height();
    const bool has_only_whole_strips = floor_mod(shape_.columns, width_) == Dim(0);
    const Value is_whole = has_only_whole_strips ? Value(true) : column + width_ <= columns_;
    const Value is_common = rows == common_height;
    const Value is_stored = may_store_from_registers() ? is_whole & is_common : Value(false);

    if (!has_one_tile()) {
      // Rows outermost, the next tile's are far enough ahead. Otherwise a tile is deep enough to fetch its
      // own.
      const Value fetched_row = schedule_.rows_outermost ? row + rows : row;
      when(pass.is_last, [&] { output_.prefetch(scope, fetched_row, tiles_.heights()[0], column, width_); });
    }
    tiles_.for_height(rows, [&](int height) {
      const Tile registers(shape_.accumulator, height, width_ / lanes_);
      when(pass.first_step > 0, [&] { registers.load(sums, width_); });
      accumulate(registers, pass, row, rows, strip, prefetch);
      when(
          height == common_height ? is_stored : Value(false),
          [&] { output_.store_tile(scope, registers, row, column); }, [&] { registers.store(sums, width_); });
    });
    when(pass.is_last & ~is_stored, [&] { store_from_memory(scope, sums, row, rows, column); });
  }

  void store_from_memory(Scope& scope, Pointer sums, Value row, Value rows, Value column) const {
    loop(strip_panels_, [&](Value i) {
      const Value first = column + i * strips_ * panel_width();
      when(strip_panels_ == 1 ? Value(true) : first < columns_, [&] {
        output_.store_block(scope, {sums + i * panel_width(), width_, rows, panel_width()}, panel_width(),
                            row, first);
      });
    });
  }

  Scope& scope_;
  const int lanes_;
  const ProductSchedule& schedule_;
  const MicroKernel& micro_;
  /// The most that a tile has.
  const int tile_rows_;
  const ProductShape& shape_;
  LeftOperand& left_;
  const Output& output_;
  const int strip_panels_;
  const int width_;
  /// The first of the rows.
  const Value origin_;
  const Value rows_;
  const Value columns_;
  const Value steps_;
  const Value strips_;
  const TileSplit tiles_;
  /// Whether tiles read the packed weights themselves, instead of panels in scratch.
  const bool in_place_;
  /// Splits the tiles.
  const EvenSplit blocks_;
  const Value block_tiles_;
  const int64_t pass_steps_;
  const Value block_strips_;
  WorkerScratch scratch_;
  Panels panels_;
  WorkerScratch::Region partial_sums_;
  Value worker_;
  Value goes_backwards_ = false;
};

/// How many panels a tile of so few rows takes at once, to have enough sums and enough streams from memory.
int panels_at_once(int64_t rows, const ProductShape& shape, const ProductSchedule& schedule,
                   const Target& target) {
  const MicroKernel& micro = schedule.tile.micro_kernel;
  if (!schedule.packing || rows < 1 || rows > schedule.tile.rows) return 1;
  const int64_t sums = round_up(rows, micro.row_group) * schedule.tile.vectors * micro.registers_per_sum();
  const int64_t fitting = (target.registers - rows - 1) / sums;
  const int64_t panels = PanelLayout(shape, schedule, target).panels;
  return static_cast<int>(std::max<int64_t>(std::min({divide_up(kBusySums, sums), fitting, panels}), 1));
}

}  // namespace

void emit_product(Scope& scope, const ProductSchedule& schedule, const ProductShape& shape, LeftOperand& left,
                  const Output& output) {
  const Value rows = scope.emit(shape.rows);
  const int64_t least_rows = std::max<int64_t>(schedule.most_single_rows + 1, least_length(shape.rows));
  const auto emit_for = [&](Value count, int64_t least) {
    Scope branch(scope);
    // One row reads each weight once, so it gains nothing from a decoded copy.
    ProductSchedule chosen = schedule;
    chosen.decodes_once &= count.constant() != 1;
    const int panels = panels_at_once(count.constant().value_or(0), shape, chosen, scope.code().target());
    ProductNest(branch, chosen, shape, left, output, count, least, panels).emit();
  };
  if (const auto& band = scope.code().band()) return emit_for(band->count, 1);
  const bool is_matrix_product = std::holds_alternative<MatMulKernel>(scope.code().kernel().body);
  const bool has_nest_for_one_row =
      is_matrix_product && schedule.packing && least_rows == 1 && !rows.constant();
  if (!has_nest_for_one_row) return emit_for(rows, least_rows);
  when(rows == 1, [&] { emit_for(1, 1); }, [&] { emit_for(rows, 2); });
}

}  // namespace relay::compiler::codegen
