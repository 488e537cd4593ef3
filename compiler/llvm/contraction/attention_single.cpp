// Attention for a few queries, which is bound by memory. A *group* is the heads that share their keys and
// values. A *piece* is a fixed number of positions, so the result does not depend on how threads share the
// pieces.
//
//   in parallel, for each few groups and each piece:
//     for each block of positions, for each group:
//       widen the block, if it is float16
//       for each query of the group:
//         fetch its share of a later block
//         weights = exp(score(query * keys) - the largest so far)
//         sums = sums * correction + weights * values
//   for each query: store epilogue(the pieces' corrected sums / the total of their weights)

#include "compiler/llvm/contraction/attention.h"
#include "compiler/llvm/contraction/matvec.h"
#include "compiler/llvm/expr/math.h"

namespace relay::compiler::codegen {
namespace {

/// Where heads lie side by side at each position, this many groups take turns, so that memory is read in
/// order.
constexpr int kGroupsInTurn = 16;
constexpr int kPositionsInTurn = 32;
constexpr int kPositionsInPiece = 128;

/// How many neighbouring batch entries read the same keys and values.
int64_t heads_in_group(const Attention& attention) {
  if (attention.kernel.batch.empty()) return 1;
  const Dim& head = attention.kernel.batch.back();
  const int64_t heads = head.extent().constant().value_or(1);
  constexpr int64_t kMaxHeadsInGroup = 128;
  for (int64_t size = std::min(heads, kMaxHeadsInGroup); size > 1; --size) {
    if (heads % size != 0) continue;
    const Dim member = Dim::index(size);
    const Dim index = Dim::index(heads / size) * size + member;
    const auto differs = [&](const StridedMatrix& matrix) {
      return depends_on(substitute(matrix.origin, head, index), member) ||
             depends_on(matrix.row_stride, head) || depends_on(matrix.column_stride, head);
    };
    if (!differs(attention.key) && !differs(attention.value)) return size;
  }
  return 1;
}

class SingleQueries : Attention {
 public:
  explicit SingleQueries(const Attention& attention)
      : Attention(attention),
        lanes_(target.lanes),
        group_heads_(heads_in_group(attention)),
        block_(key.row_stride == Dim(1) ? kPositionsInTurn
                                        : matvec_width(kFloat, key, kernel.position.extent(), target)),
        piece_(round_up(kPositionsInPiece, block_)),
        value_width_(matvec_width(kFloat, value, kernel.column.extent(), target)),
        padded_columns_(ceil_div(columns, value_width_) * value_width_),
        pieces_(ceil_div(positions, piece_)) {}

  void emit() {
    if (is_narrow(key)) wide_keys_ = scratch_.reserve(kFloat, block_ * depth);
    if (is_narrow(value)) wide_values_ = scratch_.reserve(kFloat, block_ * columns);
    const Value queries = batches * rows;
    states_ = scratch_.allocate_with_shared(kFloat, queries * max(pieces_, 1) * state_size());

    const bool takes_turns = value.column_stride == Dim(1) && value.row_stride != kernel.column.extent();
    const int in_turn = takes_turns ? kGroupsInTurn : 1;
    const Value groups = batches / group_heads_;
    const Value cycles = queries * (positions + 8) * (depth + columns + 16) * 2 / lanes_;
    parallel_ranges(ceil_div(groups, in_turn) * pieces_, cycles, [&](Value begin, Value end, Value worker) {
      worker_ = worker;
      loop(begin, end, 1, [&](Value task) {
        const Value first_group = task / pieces_ * in_turn;
        emit_piece(first_group, min(first_group + in_turn, groups), task % pieces_);
      });
    });
    parallel_ranges(
        queries, queries * (pieces_ + 2) * (columns / lanes_ + 8),
        [&](Value begin, Value end, Value) { loop(begin, end, 1, [&](Value index) { finish(index); }); });
  }

 private:
  /// What a query has found in a piece. The peak is the same in all lanes, and the total is their sum.
  struct State {
    Pointer peak;
    Pointer total;
    Pointer sums;
  };

  /// Consecutive positions: the keys as (depth, position), and the values as (position, column).
  struct Block {
    Matrix keys;
    Matrix values;
    Value first;
    Value count;
  };

  Value state_size() const { return padded_columns_ + 2 * lanes_; }

  State state_of(Value query_index, Value piece) const {
    const Pointer state = states_ + (piece * batches * rows + query_index) * state_size();
    return {state, state + lanes_, state + 2 * lanes_};
  }

  void emit_piece(Value first_group, Value end_group, Value piece) const {
    const Value group_queries = rows * group_heads_;
    loop(first_group * group_queries, end_group * group_queries, 1, [&](Value index) {
      const State state = state_of(index, piece);
      state.peak.store(minus_infinity(lanes_));
      zero_elements(state.total, padded_columns_ + lanes_);
    });
    const Value end = min((piece + 1) * piece_, positions);
    loop(piece * piece_, end, block_, [&](Value first) {
      loop(first_group, end_group, 1,
           [&](Value group) { emit_group(group, piece, first, min(end - first, block_)); });
    });
  }

  void emit_group(Value group, Value piece, Value first, Value count) const {
    Scope leader(scope);
    bind_batch(leader, kernel.batch, group * group_heads_);
    const Block stored = {locate(leader, key).from(0, first), locate(leader, value).from(first, 0), first,
                          count};
    Block wide = stored;
    if (is_narrow(key)) wide.keys = {scratch_.at(wide_keys_, worker_), 1, depth};
    if (is_narrow(value)) wide.values = {scratch_.at(wide_values_, worker_), columns, 1};
    const Variable is_widened(false);
    loop(group_heads_, [&](Value member) {
      Scope batch(scope);
      const Value head = group * group_heads_ + member;
      bind_batch(batch, kernel.batch, head);
      loop(rows, [&](Value row) {
        const VisibleKeys::Range range = visible.for_row(batch, row);
        when(visible.meets(range, first, count), [&] {
          when(~is_widened.get(), [&] {
            if (is_narrow(key))
              copy_matrix(wide.keys.first, depth, stored.keys.transposed(), count, depth, lanes_);
            if (is_narrow(value))
              copy_matrix(wide.values.first, columns, stored.values, count, columns, lanes_);
            is_widened.set(true);
          });
          const auto fetch = [&](const Matrix& by_position, Value length) {
            when(row == 0, [&] { fetch_share(by_position, length, member); });
          };
          const State state = state_of(head * rows + row, piece);
          Block seen = wide;
          seen.count = min(count, range.end - first);
          const Pointer weights = Pointer::on_stack(kFloat, block_);
          fetch(stored.keys.transposed(), depth);
          const Value correction = weigh(batch, row, seen, state, weights);
          fetch(stored.values, columns);
          add_values(seen, weights, correction, state);
        });
      });
    });
  }

  /// Each head of a group asks for a part of a later block, so that memory stays busy while they compute.
  void fetch_share(const Matrix& by_position, Value length, Value member) const {
    if (by_position.column_stride.constant() != 1) return;
    const int64_t share = divide_up(block_, group_heads_);
    const Matrix later = by_position.from(block_ + member * share, 0);
    const int64_t line = kCacheLine / size_of(later.first.dtype());
    loop(share, [&](Value i) {
      if (!length.constant()) return loop(0, length, line, [&](Value j) { later.at(i, j).prefetch(2); });
      constexpr int64_t kMaxFetchedLines = 16;
      for (int64_t j = 0; j < std::min(*length.constant(), kMaxFetchedLines * line); j += line)
        later.at(i, j).prefetch(2);
    });
  }

  /// Fills `weights`, and gives the factor that corrects the query's earlier sums.
  Value weigh(Scope& outer, Value row, const Block& block, const State& state, Pointer weights) const {
    Scope batch(outer);
    const Matrix queries = locate(batch, query);
    const auto multiply = [&](Value count) {
      emit_matvec(micro, queries.at(row, 0), queries.column_stride, block.keys, depth, count, block_,
                  weights);
    };
    when(block.count == block_, [&] { multiply(block_); }, [&] { multiply(block.count); });

    const Variable greatest(state.peak.load(lanes_));
    loop(0, block.count, lanes_, [&](Value first) {
      const Value mask = first_lanes(block.count - first, lanes_);
      Scope element(batch);
      element.bind(kernel.row, row).bind_lanes(kernel.position, block.first + first, lanes_, mask);
      element.bind_accumulator((weights + first).load(lanes_));
      const Value scaled = select(mask, element.emit_lanes(score), minus_infinity(lanes_));
      (weights + first).store(scaled);
      greatest.set(max(scaled, greatest.get()));
    });
    const Value peak = splat(fold_lanes(greatest.get(), max), lanes_);
    const Value shift = shift_for(peak);
    const Value correction = exp_of_nonpositive(state.peak.load(lanes_) - shift);
    state.peak.store(peak);
    const Variable total(state.total.load(lanes_) * correction);
    loop(0, block.count, lanes_, [&](Value first) {
      const Value weight = exp_of_nonpositive((weights + first).load(lanes_) - shift);
      (weights + first).store(weight);
      total.set(total.get() + weight);
    });
    state.total.store(total.get());
    return correction;
  }

  void add_values(const Block& block, Pointer weights, Value correction, const State& state) const {
    const Pointer part = Pointer::on_stack(kFloat, value_width_);
    const bool all_whole = floor_mod(kernel.column.extent(), value_width_) == Dim(0);
    loop(0, columns, value_width_, [&](Value column) {
      emit_matvec(micro, weights, 1, block.values.from(0, column), block.count,
                  all_whole ? Value(value_width_) : min(columns - column, value_width_), value_width_, part);
      for (int i = 0; i < value_width_; i += lanes_) {
        const Pointer sums = state.sums + (column + i);
        sums.store(multiply_add(sums.load(lanes_), correction, (part + i).load(lanes_)));
      }
    });
  }

  /// Gathers the query's pieces in the first one's sums.
  void finish(Value index) const {
    const Variable peak(minus_infinity(lanes_));
    loop(pieces_, [&](Value piece) { peak.set(max(state_of(index, piece).peak.load(lanes_), peak.get())); });
    const Value shift = shift_for(peak.get());
    const Pointer sums = state_of(index, 0).sums;
    const Variable total(Value::zero(kFloat, lanes_));
    when(pieces_ == 0, [&] { zero_elements(sums, padded_columns_); });
    loop(pieces_, [&](Value piece) {
      const State state = state_of(index, piece);
      const Value correction = exp_of_nonpositive(state.peak.load(lanes_) - shift);
      total.set(multiply_add(state.total.load(lanes_), correction, total.get()));
      loop(0, padded_columns_, lanes_, [&](Value i) {
        const Value earlier = select(piece > 0, (sums + i).load(lanes_), Value::zero(kFloat, lanes_));
        (sums + i).store(multiply_add((state.sums + i).load(lanes_), correction, earlier));
      });
    });
    const Value factor = normalizer(sum_lanes(total.get()));
    Scope batch(scope);
    bind_batch(batch, kernel.batch, index / max(rows, 1));
    output.store_block(batch, {sums, 0, 1, padded_columns_, [&](Value sum) { return sum * factor; }},
                       value_width_, index % max(rows, 1), 0);
  }

  const int lanes_;
  const int64_t group_heads_;
  const int block_;
  const int64_t piece_;
  const int value_width_;
  const Value padded_columns_;
  const Value pieces_;
  WorkerScratch scratch_;
  WorkerScratch::Region wide_keys_;
  WorkerScratch::Region wide_values_;
  Pointer states_;
  Value worker_;
};

}  // namespace

void emit_single_queries(const Attention& attention) { SingleQueries(attention).emit(); }

}  // namespace relay::compiler::codegen
