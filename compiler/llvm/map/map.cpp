// A map: one expression, computed at each point of the output. plan.cpp orders the loops, and picks the one
// that gets a vector's lanes. A *row* is the innermost loops, over which a reduction's result stays the same.
//
//   compute what depends on no loop
//   in parallel, for each turn of the outer loops:
//     compute what depends on those loops alone, such as a row's maximum or sum
//     for each vector of the innermost loop, the last one masked:
//       store the expression's value, transposed in registers if the lanes are not along the last axis

#include "compiler/llvm/generators.h"
#include "compiler/llvm/map/plan.h"
#include "compiler/llvm/map/row_cache.h"
#include "compiler/llvm/map/row_interior.h"
#include "compiler/llvm/map/row_pieces.h"
#include "compiler/llvm/map/transposed_store.h"
#include "compiler/llvm/map/whole_reductions.h"

namespace relay::compiler::codegen {

namespace {

/// A lone row up to this long gives up threads to be cached or cut up.
constexpr int64_t kMaxSerialRow = 16384;
/// Rows up to this long are mostly edges, and go in bands. Longer ones are read faster one by one.
constexpr int64_t kMaxBandWidth = 64;
constexpr int64_t kBandRows = 12;
/// What one core streams from beyond its own caches.
constexpr double kBytesPerCycle = 32;

class MapEmitter {
 public:
  MapEmitter(Scope& scope, const MapKernel& kernel)
      : root_(scope), map_(simplify_loops(scope.code(), kernel)), plan_(plan_map(scope.code(), map_)) {
    if (map_.loops.empty()) return;
    const size_t last = map_.loops.size() - 1;
    const bool runs_along_rows = plan_.order == map_.loops && plan_.vector_level == last;
    if (runs_along_rows) interior_ = find_row_interior(scope.code(), map_, plan_.lanes);
    if (interior_ && interior_->suits_bands) plan_.parallel_levels = std::min(plan_.parallel_levels, last);
    // A row that is cached or cut up stays on one thread.
    if (map_.loops.size() == 1 && map_.loops[0].extent().bounds().high > kMaxSerialRow) return;
    if (!runs_along_rows && has_node(map_.value, ExprKind::Reduce)) return;

    if (const std::optional<RowCache> cache = find_row_cache(scope.code(), map_)) {
      cached_ = cache->cached;
      map_.value = cache->value;
    } else {
      pieces_ = cut_row_at_guards(scope.code(), map_);
      if (pieces_.empty()) return;
    }
    // Pieces may be contiguous where the whole row is not, which the plan cannot see.
    if (!runs_along_rows) plan_ = {map_.loops, last, scope.code().target().lanes, false, last, plan_.cycles};
    plan_.parallel_levels = std::min(plan_.parallel_levels, map_.loops.size() - 1);
  }

  void emit() {
    for (const Dim& loop : map_.loops) root_.assume_positive(loop.extent());
    if (!cached_.defined() || map_.loops.size() > 1) share_whole_reductions(root_, map_.value);

    const Value cycles = run_time_cycles();
    if (!may_use_threads(cycles)) plan_.parallel_levels = 0;
    if (plan_.parallel_levels == 0) return emit_level(root_, 0, {});
    hoist(root_);
    parallel_ranges(turns_between(0), cycles, [&](Value begin, Value end, Value) {
      Scope task(root_);
      emit_level(task, 0, {begin, end});
    });
  }

 private:
  /// Turns of the parallel loops from some level on, counted as if they were one loop.
  struct Range {
    Value begin;
    Value end;
  };

  /// The plan's time, scaled from typical sizes to this call's.
  Value run_time_cycles() {
    const KernelCost cost = cost_of(root_.code().kernel());
    const Dim work = cost.operations + cost.bytes;
    const double typical = std::max(plan_.cycles, static_cast<double>(estimate(cost.bytes)) / kBytesPerCycle);
    const double scale = typical / static_cast<double>(std::max<int64_t>(estimate(work), 1));
    return cast(DType::Int64, cast(DType::Float64, root_.emit(work)) * scale);
  }

  int lanes_at(size_t level) const { return level == plan_.vector_level ? plan_.lanes : 1; }

  /// The length of a Range that covers the parallel loops from `level` on.
  Value turns_between(size_t level) {
    Value turns = 1;
    for (; level < plan_.parallel_levels; ++level) {
      Scope sizes(root_);
      turns = turns * ceil_div(sizes.emit(plan_.order[level].extent()), lanes_at(level));
    }
    return turns;
  }

  void hoist(Scope& scope) {
    if (cached_.defined()) scope.hoist(cached_);
    scope.hoist(map_.value);
  }

  static void store(Scope& scope, const Dim& offset, const Expr& value) {
    scope.store(scope.code().output_slot(), offset, scope.emit(value));
  }

  /// A short piece, such as a mirrored edge, is not worth a vector if that would have to be gathered.
  int lanes_for(const RowPiece& piece) const {
    const int64_t length = piece.loop.extent().bounds().high;
    if (length >= plan_.lanes) return plan_.lanes;
    const Costs costs(root_.code());
    const VectorAxis axis(piece.loop, piece.loop.extent(), plan_.lanes);
    bool gathers = false;
    for_each_node(piece.value, [&](const Expr& node) {
      gathers = gathers || (node->kind == ExprKind::Load && costs.of_node(node, axis) >= costs.of_access({}));
    });
    return length == 1 || gathers ? 1 : plan_.lanes;
  }

  /// Whole vectors in the interior need no masks. The others share one masked copy.
  /// `put` stores one vector's value.
  void emit_row_of_windows(Scope& scope, const RowInterior& interior, const Range& range,
                           const std::function<void(Scope& vector, const Expr& value)>& put) const {
    const Dim& symbol = map_.loops.back();
    const int lanes = plan_.lanes;
    const Value extent = scope.emit(symbol.extent());
    const Value low = scope.emit(interior.begin);
    const Value high = scope.emit(interior.end) - lanes;
    // If the interior reaches the row's end, the last vector steps back to be whole.
    const Value may_step_back = (high == extent - lanes) & (high >= max(low, range.begin));
    const Value latest = select(may_step_back, high, extent);
    loop(range.begin, range.end, lanes, [&](Value start) {
      const Value first = min(start, latest);
      const auto turn = [&](const Expr& value, Value mask) {
        Scope inside(scope);
        put(inside.bind_lanes(symbol, first, lanes, mask), value);
      };
      const Value has_begun = first >= low;
      when(
          has_begun & (first <= high), [&] { turn(interior.value, {}); },
          [&] { turn(map_.value, first_lanes(extent - first, lanes)); });
    });
  }

  /// Each vector runs down a band of rows, which share its masks.
  void emit_bands_of_windows(Scope& scope, const RowInterior& interior, const Range& rows) const {
    const Dim& row = map_.loops[map_.loops.size() - 2];
    const Value length = scope.emit(map_.loops.back().extent());
    const Value height = select(length <= kMaxBandWidth, kBandRows, 1);
    loop(rows.begin, rows.end, height, [&](Value top) {
      const Value bottom = min(top + height, rows.end);
      Scope band(scope);
      emit_row_of_windows(band, interior, {0, length}, [&](Scope& vector, const Expr& value) {
        loop(top, bottom, 1, [&](Value index) {
          Scope inside(vector);
          store(inside.bind(row, index), map_.offset(), value);
        });
      });
    });
  }

  void emit_piece(Scope& scope, const RowPiece& piece) const {
    const Value length = scope.emit(piece.loop.extent());
    const int lanes = lanes_for(piece);
    when(length > 0, [&] {
      Scope row(scope);
      row.hoist(piece.value);
      vector_loop(0, length, lanes, [&](Value first, Value mask) {
        Scope inside(row);
        store(inside.bind_lanes(piece.loop, first, lanes, mask), piece.offset, piece.value);
      });
    });
  }

  /// Emits the loops from `level` on. `rows` is the number of lanes that are on.
  void emit_level(Scope& scope, size_t level, const Range& range, Value rows = {}) {
    if (level == plan_.order.size()) return store(scope, map_.offset(), map_.value);
    const bool is_last = level + 1 == plan_.order.size();
    if (is_last && cached_.defined()) {
      scope.hoist(cached_);
      emit_piece(scope, {map_.loops.back(), map_.offset(), cached_});
    }
    hoist(scope);
    if (is_last && !pieces_.empty()) {
      for (const RowPiece& piece : pieces_) emit_piece(scope, piece);
      return;
    }
    if (is_last && plan_.transposes) return emit_transposed_rows(scope, map_, rows);

    const Dim& symbol = plan_.order[level];
    const int lanes = lanes_at(level);
    const Value extent = scope.emit(symbol.extent());
    const Value rest = extent % lanes;
    const Value whole_end = extent - rest;

    const bool is_shared = level < plan_.parallel_levels;
    const Value inner_turns = turns_between(level + 1);
    const Value begin = is_shared ? range.begin / inner_turns * lanes : 0;
    const Value end = is_shared ? ceil_div(range.end, inner_turns) * lanes : extent;
    if (interior_ && interior_->suits_bands && level + 2 == plan_.order.size())
      return emit_bands_of_windows(scope, *interior_, {begin, end});
    if (interior_ && is_last) {
      return emit_row_of_windows(scope, *interior_, {begin, end}, [&](Scope& vector, const Expr& value) {
        store(vector, map_.offset(), value);
      });
    }

    const auto turn = [&](Value first, Value count, Value mask) {
      Scope inside(scope);
      if (lanes == 1) {
        inside.bind(symbol, first);
      } else {
        inside.bind_lanes(symbol, first, lanes, mask);
      }
      Range inner;
      if (level + 1 < plan_.parallel_levels) {
        const Value done = first / lanes * inner_turns;
        inner = {max(range.begin - done, 0), min(range.end - done, inner_turns)};
      }
      emit_level(inside, level + 1, inner, lanes == 1 ? rows : count);
    };
    if (lanes == 1) return loop(begin, end, 1, [&](Value index) { turn(index, 1, {}); });
    if (whole_end.constant() != 0) {
      loop(begin, min(end, whole_end), lanes, [&](Value first) { turn(first, lanes, {}); });
    }
    if (rest.constant() != 0 && floor_mod(symbol.extent(), lanes) != Dim(0)) {
      when((rest > 0) & (end > whole_end), [&] { turn(whole_end, rest, first_lanes(rest, lanes)); });
    }
  }

  Scope& root_;
  MapLoops map_;
  MapPlan plan_;
  Expr cached_;
  std::optional<RowInterior> interior_;
  std::vector<RowPiece> pieces_;
};

}  // namespace

void generate(Scope& scope, const MapKernel& map) {
  Value has_elements = true;
  for (const Dim& extent : scope.code().kernel().outputs()[0].shape)
    has_elements = has_elements & (scope.emit(extent) > 0);
  when(has_elements, [&] {
    Scope inside(scope);
    MapEmitter(inside, map).emit();
  });
}

}  // namespace relay::compiler::codegen
