#include "compiler/llvm/contraction/attention.h"

#include <limits>

#include "compiler/llvm/contraction/matvec.h"
#include "compiler/llvm/generators.h"
#include "compiler/schedule/plan.h"

namespace relay::compiler::codegen {
namespace {

/// Up to this many queries, most lanes of a panel would be idle.
constexpr int kMaxSingleQueries = 3;
/// Over a cache of this length, taking queries one by one pays until they fill half a vector.
constexpr int kMinCachedPositions = 64;

void emit_many_queries(const Attention& attention) {
  const Value needs_vectors = choose(
      attention.schedule.unit ? attention.rows >= kMinQueriesForUnit : Value(false),
      [&] { return try_attention_on_unit(attention); }, [] { return Value(true); });
  when(needs_vectors, [&] { emit_query_panels(attention); });
}

}  // namespace

Attention::Attention(Scope& scope, const AttentionKernel& kernel)
    : scope(scope),
      kernel(kernel),
      schedule(std::get<AttentionSchedule>(*scope.code().kernel().schedule)),
      micro(schedule.tile.micro_kernel),
      target(scope.code().target()),
      score(with_reciprocals(kernel.score)),
      query(kernel.query, kernel.row, kernel.depth),
      key(kernel.key, kernel.depth, kernel.position),
      value(kernel.value, kernel.position, kernel.column),
      visible(kernel),
      output(kernel.epilogue, kernel.row, kernel.column, kernel.column.extent()),
      batches(scope.emit(product(extents_of(kernel.batch)))),
      rows(scope.emit(kernel.row.extent())),
      positions(scope.emit(kernel.position.extent())),
      depth(scope.emit(kernel.depth.extent())),
      columns(scope.emit(kernel.column.extent())) {}

Value Attention::normalizer(Value total) const {
  const Value zero = Value::zero(kFloat, total.lanes());
  const Value inverse = Value::number(kFloat, 1, total.lanes()) / total;
  return select(kernel.masked_rows_give_zero ? total == zero : positions == 0, zero, inverse);
}

Value Attention::minus_infinity(int lanes) {
  return Value::number(kFloat, -std::numeric_limits<double>::infinity(), lanes);
}

Value Attention::shift_for(Value peak) {
  return select(peak == minus_infinity(peak.lanes()), Value::zero(kFloat, peak.lanes()), peak);
}

void generate(Scope& scope, const AttentionKernel& kernel) {
  const Attention attention(scope, kernel);
  const bool in_place =
      suits_matvec(attention.query.column_stride, attention.key) && suits_matvec(1, attention.value);
  const int most_over_cache = std::max(attention.target.lanes / 2, kMaxSingleQueries);
  const Value are_few = (attention.rows <= most_over_cache) & ((attention.rows <= kMaxSingleQueries) |
                                                               (attention.positions >= kMinCachedPositions));
  when(attention.columns > 0, [&] {
    when(
        in_place ? are_few : Value(false), [&] { emit_single_queries(attention); },
        [&] { emit_many_queries(attention); });
  });
}

}  // namespace relay::compiler::codegen
