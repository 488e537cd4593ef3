// Attention for a few queries: each is two products of a vector with a matrix in place, bound by memory.
//
//   in parallel, for each few queries:
//     for each few positions, for each query: products = query * keys
//     for each query: weights = exp(score(products) - their maximum)
//     for each few positions, for each query: sums += weights * values
//     for each query: store epilogue(sums / the total of its weights)

#include "compiler/llvm/contraction/attention.h"
#include "compiler/llvm/contraction/matvec.h"
#include "compiler/llvm/expr/math.h"

namespace relay::compiler::codegen {
namespace {

/// Where heads lie side by side at each position, this many queries take turns over a few positions at a
/// time. Memory is then read in long runs, which the CPU fetches ahead.
constexpr int kQueriesInTurn = 16;
constexpr int kPositionsInTurn = 8;

class SingleQueries : Attention {
 public:
  explicit SingleQueries(const Attention& attention)
      : Attention(attention),
        in_turns_(value.column_stride == Dim(1) && value.row_stride != kernel.column.extent()),
        key_width_(key.row_stride == Dim(1)
                       ? std::max(kPositionsInTurn, target.lanes)
                       : matvec_width(DType::Float32, key, kernel.position.extent(), target)),
        value_width_(matvec_width(DType::Float32, value, kernel.column.extent(), target)),
        padded_positions_(ceil_div(positions, key_width_) * key_width_),
        padded_columns_(ceil_div(columns, value_width_) * value_width_) {}

  void emit() {
    const int most = in_turns_ ? kQueriesInTurn : 1;
    states_ = scratch_.reserve(kFloat, state_size() * most);
    scratch_.allocate();
    const Value count = batches * rows;
    const Value cycles = count * (positions + 8) * (depth + columns + 16) * 2 / target.lanes;
    parallel_ranges(count, cycles, [&](Value begin, Value end, Value worker) {
      worker_ = worker;
      loop(begin, end, most,
           [&](Value first) { emit_queries(first, most == 1 ? Value(1) : min(end - first, most)); });
    });
  }

 private:
  struct Query {
    Scope& batch;
    Value row;
    Pointer scores;
    Pointer sums;
    Pointer factor;
  };

  Value state_size() const { return padded_positions_ + padded_columns_ + target.lanes; }

  void emit_queries(Value first_query, Value count) const {
    const auto for_each_query = [&](const std::function<void(const Query&)>& body) {
      loop(count, [&](Value i) {
        Scope batch(scope);
        bind_batch(batch, kernel.batch, (first_query + i) / max(rows, 1));
        const Pointer scores = scratch_.at(states_, worker_) + i * state_size();
        const Pointer sums = scores + padded_positions_;
        body({batch, (first_query + i) % max(rows, 1), scores, sums, sums + padded_columns_});
      });
    };
    loop(0, positions, key_width_, [&](Value first) {
      for_each_query([&](const Query& each) {
        const Matrix queries = locate(each.batch, query);
        emit_matvec(micro, queries.at(each.row, 0), queries.column_stride,
                    locate(each.batch, key).from(0, first), depth, min(positions - first, key_width_),
                    key_width_, each.scores + first);
      });
    });
    for_each_query([&](const Query& each) {
      each.factor.store(normalizer(exponentiate(each.batch, each.row, each.scores)));
      zero_elements(each.sums, padded_columns_);
    });
    const Value step = in_turns_ ? Value(kPositionsInTurn) : max(positions, 1);
    loop(0, positions, step, [&](Value first) {
      for_each_query([&](const Query& each) { add_values(each, first, min(positions - first, step)); });
    });
    for_each_query([&](const Query& each) {
      const Value factor = each.factor.load();
      loop(0, padded_columns_, target.lanes,
           [&](Value i) { (each.sums + i).store((each.sums + i).load(target.lanes) * factor); });
      output.store_block(each.batch, {each.sums, 0, 1, padded_columns_}, value_width_, each.row, 0);
    });
  }

  /// Turns products into weights in place, and returns their sum.
  Value exponentiate(Scope& batch, Value row, Pointer scores) const {
    const int lanes = target.lanes;
    const Variable peak(minus_infinity(lanes));
    vector_loop(0, positions, lanes, [&](Value first, Value mask) {
      Scope element(batch);
      element.bind(kernel.row, row).bind_lanes(kernel.position, first, lanes, mask);
      element.bind_accumulator((scores + first).load(lanes));
      Value scaled = element.emit_lanes(score);
      if (mask.defined()) scaled = select(mask, scaled, minus_infinity(lanes));
      (scores + first).store(scaled);
      peak.set(max(scaled, peak.get()));
    });
    const Value shift = shift_for(fold_lanes(peak.get(), max));
    const Variable total(Value::zero(kFloat, lanes));
    loop(0, positions, lanes, [&](Value first) {
      const Value weight = exp_of_nonpositive((scores + first).load(lanes) - shift);
      (scores + first).store(weight);
      total.set(total.get() + weight);
    });
    return sum_lanes(total.get());
  }

  void add_values(const Query& each, Value first, Value count) const {
    const Pointer part = Pointer::on_stack(kFloat, value_width_);
    const Matrix values = locate(each.batch, value);
    const bool all_whole = floor_mod(kernel.column.extent(), value_width_) == Dim(0);
    loop(0, columns, value_width_, [&](Value column) {
      emit_matvec(micro, each.scores + first, 1, values.from(first, column), count,
                  all_whole ? Value(value_width_) : min(columns - column, value_width_), value_width_, part);
      for (int i = 0; i < value_width_; i += target.lanes) {
        const Pointer sums = each.sums + (column + i);
        sums.store(sums.load(target.lanes) + (part + i).load(target.lanes));
      }
    });
  }

  const bool in_turns_;
  const int key_width_;
  const int value_width_;
  const Value padded_positions_;
  const Value padded_columns_;
  WorkerScratch scratch_;
  WorkerScratch::Region states_;
  Value worker_;
};

}  // namespace

void emit_single_queries(const Attention& attention) { SingleQueries(attention).emit(); }

}  // namespace relay::compiler::codegen
