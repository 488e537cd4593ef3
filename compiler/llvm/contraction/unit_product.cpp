// The words are those of product.cpp, and of compiler/schedule/micro_kernel.h. A *piece* is one panel over
// one pass.
//
//   in parallel, for each batch and block of rows:
//     for each block of panels, for each pass:
//       copy the rows as lines
//       for each panel, for each tile:
//         sums += rows * piece, by the unit
//         meanwhile: fetch a later piece, take the next one apart into planes, and store the last finished
//         tile
//
// With rows outermost there is one pass. Each worker takes all the panels apart once, and its tiles fetch the
// next block of rows instead. Either way an empty tile comes last, so that the one before it is stored.

#include "compiler/llvm/contraction/unit_product.h"

#include "compiler/llvm/contraction/even_split.h"
#include "compiler/llvm/contraction/panels.h"
#include "compiler/llvm/contraction/unit_output.h"

namespace relay::compiler::codegen {
namespace {

/// With fewer tiles than this for each, threads divide the panels instead.
constexpr int64_t kMinTilesPerThread = 6;
/// Enough sums to keep the vector multipliers busy.
constexpr int kRowsSummedAgain = 4;

class UnitNest {
 public:
  UnitNest(Scope& scope, const ProductSchedule& schedule, const ProductShape& shape, const Output& output)
      : scope_(scope),
        lanes_(scope.code().target().lanes),
        schedule_(schedule),
        micro_(schedule.tile.micro_kernel),
        unit_(*micro_.unit),
        shape_(shape),
        output_(output),
        width_(unit_.vectors * lanes_),
        rows_(scope, shape, schedule),
        panel_count_(ceil_div(scope.emit(shape.columns), width_)),
        groups_(rows_.tap_groups() * shape.taps),
        pass_groups_(groups_per_pass()),
        piece_groups_(has_passes() ? min(groups_, pass_groups_) : groups_),
        most_tiles_(divide_up(schedule.row_block, unit_.rows)),
        block_tiles_(min(rows_.tiles(), most_tiles_)),
        blocks_(schedule.rows_outermost
                    ? EvenSplit(rows_.tiles(), most_tiles_)
                    : split_among_threads(rows_.tiles(), most_tiles_, kMinTilesPerThread)),
        block_panels_(has_passes() ? min(panel_count_, schedule.panel_block) : panel_count_),
        panels_(shape, schedule, schedule.packing.has_value(), scratch_, 1, piece_groups_ * unit_.steps) {}

  void emit() {
    scratch_.reserve_label();
    rows_.reserve(scratch_, block_tiles_, copies_each_pass() ? piece_groups_ : rows_.tap_groups());
    if (has_passes())
      partial_sums_ = scratch_.reserve(shape_.accumulator, block_panels_ * block_tiles_ * tile_size());
    if (unit_.parts)
      parts_ = scratch_.reserve(DType::UInt8, piece_bytes() * (schedule_.rows_outermost ? panel_count_
                                                               : works_ahead()          ? 2
                                                                                        : 1));
    scratch_.allocate();

    const Value batches = scope_.emit(product(extents_of(shape_.batch)));
    const Value shares = schedule_.rows_outermost ? Value(1) : panel_count_;
    const auto group_cycles = static_cast<int64_t>(micro_.cycles * unit_.steps * unit_.rows * unit_.vectors);
    const Value cycles = batches * rows_.tiles() * panel_count_ * (groups_ + 1) * group_cycles;
    const auto task = [&](Value begin, Value end, Value worker) {
      worker_ = worker;
      unit_.acquire();
      held_.emplace(output_, rows_, micro_);
      for_each_stretch(begin, end, shares, [&](Value index, Value first, Value stop) {
        Scope scope(scope_);
        const Value blocks = max(blocks_.count(), 1);
        const Value batch = batches.constant() == 1 ? Value(0) : index / blocks;
        bind_batch(scope, shape_.batch, batch);
        const Value block = index - batch * blocks;
        const Pass pass = {.first_tile = blocks_.begin(block), .tiles = blocks_.size(block)};
        schedule_.rows_outermost ? emit_rows_outermost(scope, pass, batch)
                                 : emit_panels_outermost(scope, pass, index, first, stop);
      });
      unit_.release();
    };
    // Then every task copies its rows anew, so there should be few.
    parallel_ranges(batches * blocks_.count() * shares, cycles, task,
                    copies_each_pass() ? Tasks::OneForEachThread : Tasks::Balanced);
  }

 private:
  /// One pass over a block of rows.
  struct Pass {
    Value first_tile;
    Value tiles;
    Value first_group = 0;
    Value groups;
    Value is_last = true;
    UnitRows::Block rows;
  };

  struct Place {
    /// From the block's first tile.
    Value tile;
    Value panel;
    /// From the block's first panel.
    Value panel_in_block;
    Value is_empty;
  };

  /// Memory that a tile fetches for later ones: `lines` lines with each group, in each of a few streams.
  struct Fetch {
    Pointer first;
    Value lines;
    int streams = 1;
    Value stream_gap = 0;
  };

  int64_t groups_per_pass() const {
    const int64_t groups = schedule_.rows_outermost ? 0 : schedule_.depth_block / unit_.steps;
    return *groups_.constant() <= groups ? 0 : groups;
  }

  bool has_passes() const { return pass_groups_ != 0; }
  /// The taps of a window share their lines, so those are copied whole.
  bool copies_each_pass() const { return has_passes() && shape_.taps == 1; }
  int64_t tile_size() const { return int64_t{unit_.rows} * width_; }
  Value piece_bytes() const { return piece_groups_ * panel_group_bytes(unit_); }
  /// As the weights are packed.
  int64_t group_bytes() const { return unit_.steps * panels_.reader().step_bytes(); }

  UnitRows::Block block_of(const Pass& pass) const {
    const Value first = rows_.positions_of(pass.first_tile).first;
    if (copies_each_pass()) return {worker_, first, pass.first_group, pass.groups};
    return {worker_, first, 0, rows_.tap_groups()};
  }

  Panels::Block piece_of(Scope& scope, Value panel, Value first_group, Value groups) const {
    return panels_.prepare(scope, panel, 1, first_group * unit_.steps, groups * unit_.steps, worker_);
  }

  /// One group of a piece, as (step, column) in float32.
  Pointer floats_of(Pointer piece, Value first_group, Value group) const {
    return panels_.reader().as_elements(DType::Float32, piece + group * group_bytes(),
                                        (first_group + group) * unit_.steps, unit_.steps);
  }

  void take_apart(Pointer to, Pointer piece, const Pass& pass, Value group, Value first, Value end) const {
    write_panel_parts(unit_, to + group * panel_group_bytes(unit_), floats_of(piece, pass.first_group, group),
                      first, end);
  }

  void take_apart(Pointer to, Pointer piece, const Pass& pass) const {
    loop(pass.groups, [&](Value group) { take_apart(to, piece, pass, group, 0, plane_vectors(unit_)); });
  }

  /// Whether the tiles that work on one piece take the next apart.
  bool works_ahead() const {
    return unit_.parts && !schedule_.rows_outermost && schedule_.packing &&
           schedule_.packing->encoding.stored == DType::Float32;
  }

  void emit_rows_outermost(Scope& scope, Pass pass, Value batch) const {
    pass.groups = groups_;
    pass.rows = block_of(pass);
    const auto readable = [&](Value panel) {
      return unit_.parts ? scratch_.at(parts_, worker_) + panel * piece_bytes()
                         : piece_of(scope, panel, 0, groups_).first;
    };
    if (unit_.parts) {
      scratch_.fill_once(worker_, shape_.right_batch().empty() ? Value(0) : batch, [&] {
        loop(panel_count_, [&](Value panel) {
          take_apart(readable(panel), piece_of(scope, panel, 0, groups_).first, pass);
        });
      });
    }
    rows_.fill(scope, pass.rows, pass.first_tile + pass.tiles - 1);
    loop(pass.tiles, [&](Value tile) {
      const auto [next, row_bytes] =
          rows_.dense_source(scope, pass.rows.first_position + (pass.tiles + tile) * unit_.rows);
      loop(panel_count_ + cast(DType::Int64, tile + 1 == pass.tiles), [&](Value panel) {
        Fetch fetch;
        if (next.defined()) {
          fetch.lines = ceil_div(row_bytes * unit_.rows, max(panel_count_ * groups_, 1) * kCacheLine);
          fetch.first = next + panel * groups_ * fetch.lines * kCacheLine;
        }
        emit_tile(scope, pass, {tile, panel, 0, panel == panel_count_}, readable(panel),
                  [&](Value group, int plane) { request_lines(fetch, group, plane); });
      });
    });
  }

  void emit_panels_outermost(Scope& scope, Pass pass, Value label, Value first_panel, Value end_panel) const {
    const auto fill = [&] { rows_.fill(scope, pass.rows, pass.first_tile + pass.tiles - 1); };
    if (!copies_each_pass()) {
      pass.rows = block_of(pass);
      scratch_.fill_once(worker_, label, fill);
    }
    if (!has_passes()) {
      pass.groups = groups_;
      return emit_pass(scope, pass, first_panel, end_panel - first_panel);
    }
    const EvenSplit panel_blocks(end_panel - first_panel, schedule_.panel_block);
    loop(panel_blocks.count(), [&](Value block) {
      loop(0, groups_, pass_groups_, [&](Value group) {
        pass.first_group = group;
        pass.groups = (groups_ % pass_groups_).constant() == 0 ? Value(pass_groups_)
                                                               : min(groups_ - group, pass_groups_);
        pass.is_last = group + pass_groups_ >= groups_;
        pass.rows = block_of(pass);
        if (copies_each_pass()) fill();
        emit_pass(scope, pass, first_panel + panel_blocks.begin(block), panel_blocks.size(block));
      });
    });
  }

  void emit_pass(Scope& scope, const Pass& pass, Value first_panel, Value panels) const {
    const int streams = micro_.prefetch_streams;
    const Value tiles = max(pass.tiles, 1);
    const Value lines = ceil_div(group_bytes() / kCacheLine, tiles * streams);
    const Value vectors = ceil_div(plane_vectors(unit_), tiles);
    const auto parts_of = [&](Value index) {
      return scratch_.at(parts_, worker_) + (works_ahead() ? (index & 1) * piece_bytes() : 0);
    };
    loop(panels, [&](Value index) {
      const Panels::Block piece = piece_of(scope, first_panel + index, pass.first_group, pass.groups);
      if (unit_.parts)
        when(works_ahead() ? index == 0 : Value(true),
             [&] { take_apart(parts_of(index), piece.first, pass); });
      const int ahead = works_ahead() ? 2 : 1;
      const Value past_block = select(pass.is_last, -pass.first_group * group_bytes(),
                                      pass.groups * group_bytes() - panels * piece.stride);
      const Pointer fetched =
          piece.first + (piece.stride * ahead + select(index + ahead < panels, 0, past_block));
      loop(pass.tiles + cast(DType::Int64, pass.is_last & (index + 1 == panels)), [&](Value tile) {
        const Fetch fetch = {fetched + tile * pass.groups * lines * kCacheLine, lines, streams,
                             pass.groups * (group_bytes() / streams)};
        const Value first = min(tile * vectors, plane_vectors(unit_));
        const Value count = select(index + 1 < panels, min(vectors, plane_vectors(unit_) - first), 0);
        emit_tile(scope, pass, {tile, first_panel + index, index, tile == pass.tiles},
                  unit_.parts ? parts_of(index) : piece.first, [&](Value group, int plane) {
                    if (schedule_.packing) request_lines(fetch, group, plane);
                    if (!works_ahead()) return;
                    take_apart(parts_of(index + 1), piece.first + piece.stride, pass, group,
                               first + count * plane / unit_.planes(),
                               first + count * (plane + 1) / unit_.planes());
                  });
      });
    });
  }

  void request_lines(const Fetch& fetch, Value group, int plane) const {
    if (!fetch.first.defined()) return;
    const Pointer first = fetch.first + group * fetch.lines * kCacheLine;
    loop(fetch.lines * plane / unit_.planes(), fetch.lines * (plane + 1) / unit_.planes(), 1,
         [&](Value line) {
           for (const Pointer& stream : spaced(first + line * kCacheLine, fetch.stream_gap, fetch.streams))
             stream.prefetch(2);
         });
  }

  void emit_tile(Scope& scope, const Pass& pass, const Place& place, Pointer readable,
                 const std::function<void(Value group, int plane)>& prepare_later_tiles) const {
    const UnitRows::Positions positions = rows_.positions_of(pass.first_tile + place.tile);
    const Value count = select(place.is_empty, 0, positions.count);
    const Value finished = select(pass.is_last, count, 0);
    const Pointer sums = has_passes() ? scratch_.at(partial_sums_, worker_) +
                                            (place.panel_in_block * block_tiles_ + place.tile) * tile_size()
                                      : Pointer::on_stack(shape_.accumulator, tile_size());
    const auto meanwhile = [&](Value group, int plane) {
      prepare_later_tiles(group, plane);
      if (plane == 0 && rows_.drops_no_position()) {
        const Value share = ceil_div(unit_.rows, pass.groups);
        output_.prefetch(scope, positions.first + group * share, min(share, finished - group * share),
                         place.panel * width_, width_);
      }
      if (plane == unit_.planes() - 1) held_->store_share(scope, group, pass.groups);
    };
    const auto left = [&](Value group) {
      return rows_.line_at(pass.rows, positions.first, pass.first_group + group);
    };

    // If the held tile has to be stored again, a second turn does so, and multiplies nothing.
    const Variable wanted(count);
    const Variable is_pending(true);
    while_loop([&] { return is_pending.get(); },
               [&] {
                 unit_.emit({wanted.get(), pass.groups, left, rows_.plane_bytes(), readable, sums,
                             pass.first_group > 0, meanwhile});
                 is_pending.set(held_->mend([&](const UnitRows::Positions& rows, Value panel, Pointer to) {
                   sum_on_vectors(scope, rows, panel, to);
                 }));
                 wanted.set(0);
               });
    held_->hold({positions.first, finished}, place.panel, sums);
  }

  void sum_on_vectors(Scope& outer, const UnitRows::Positions& positions, Value panel, Pointer sums) const {
    Scope scope(outer);
    const Value channels = scope.emit(shape_.channels);
    const Pointer starts = Pointer::on_stack(DType::Int64, unit_.rows);
    zero_elements(sums, tile_size());
    loop(groups_, [&](Value group) {
      const Value tap = shape_.taps == 1 ? Value(0) : group / rows_.tap_groups();
      const Value channel = (group - tap * rows_.tap_groups()) * unit_.steps;
      loop(unit_.rows, [&](Value i) {
        const Value position = positions.first + min(i, positions.count - 1);
        (starts + i).store(address_of(rows_.source_at(scope, worker_, position, tap) + channel));
      });
      const Pointer floats = floats_of(piece_of(scope, panel, group, 1).first, group, 0);
      loop(0, positions.count, kRowsSummedAgain, [&](Value row) {
        TileOperands operands = {.right = columns_in_place(spaced(floats, lanes_, unit_.vectors), width_)};
        for (int i = 0; i < kRowsSummedAgain; ++i)
          operands.left.push_back(load_pointer(starts + (row + i), DType::Float32));
        const Tile tile(DType::Float32, kRowsSummedAgain, unit_.vectors);
        tile.load(sums + row * width_, width_);
        tile.accumulate(schedule_.vector_tile->micro_kernel, operands, min(channels - channel, unit_.steps),
                        false);
        tile.store(sums + row * width_, width_);
      });
    });
  }

  Scope& scope_;
  const int lanes_;
  const ProductSchedule& schedule_;
  const MicroKernel& micro_;
  const MatrixUnit& unit_;
  const ProductShape& shape_;
  const Output& output_;
  const int width_;
  UnitRows rows_;
  const Value panel_count_;
  /// Over all the taps.
  const Value groups_;
  /// 0 for the whole depth.
  const int64_t pass_groups_;
  const Value piece_groups_;
  const int64_t most_tiles_;
  const Value block_tiles_;
  /// Splits the tiles.
  const EvenSplit blocks_;
  const Value block_panels_;
  WorkerScratch scratch_;
  Panels panels_;
  WorkerScratch::Region partial_sums_;
  WorkerScratch::Region parts_;
  Value worker_;
  std::optional<UnitOutput> held_;
};

ProductSchedule for_few_rows(ProductSchedule on_unit) {
  on_unit.tile = *on_unit.vector_tile;
  on_unit.row_block = on_unit.most_vector_rows;
  on_unit.panel_block = 1;
  on_unit.depth_block = 0;
  on_unit.rows_outermost = false;
  on_unit.joins_taps = false;
  return on_unit;
}

}  // namespace

void emit_unit_product(Scope& outer, const ProductSchedule& schedule, const ProductShape& shape,
                       const Output& output,
                       const std::function<void(Scope&, const ProductSchedule&)>& emit_on_vectors) {
  Scope scope(outer);
  const int few = schedule.most_vector_rows;
  when(
      least_length(shape.rows) <= few ? scope.emit(shape.rows) <= few : Value(false),
      [&] {
        Scope branch(scope);
        emit_on_vectors(branch, for_few_rows(schedule));
      },
      [&] {
        Scope branch(scope);
        UnitNest(branch, schedule, shape, output).emit();
      });
}

}  // namespace relay::compiler::codegen
