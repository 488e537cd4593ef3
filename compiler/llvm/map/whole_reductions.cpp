#include "compiler/llvm/map/whole_reductions.h"

#include "compiler/llvm/expr/costs.h"
#include "compiler/llvm/expr/reduce.h"
#include "compiler/llvm/map/map_loops.h"

namespace relay::compiler::codegen {

namespace {

constexpr int64_t kMaxPieces = 64;
constexpr double kCyclesPerPiece = 8000;
/// A longer piece is taken in parts, between which the run can be cancelled.
constexpr int64_t kMaxTurnsPerPart = 1 << 20;

Value reduce_in_pieces(Scope& scope, const Expr& node, Value extent, double cycles_per_turn) {
  const Expr& body = node->operands[1];
  share_whole_reductions(scope, body);
  scope.hoist(body);

  const DType dtype = widened(node.dtype());
  const Dim first = Dim::size();
  const Dim length = Dim::size();
  const Expr part = reduce(node->reduction, length, [&](const Expr& index) {
    return cast(dtype, replace_symbol(body, node->dim, first + *index.as_dim()));
  });

  const auto least_turns = static_cast<int64_t>(kCyclesPerPiece / cycles_per_turn) + 1;
  const Value turns = max(ceil_div(extent, kMaxPieces), least_turns);
  const Value pieces = ceil_div(extent, turns);
  const Pointer partial = Pointer::on_stack(dtype, kMaxPieces);
  const Value cycles = cast(DType::Int64, cast(DType::Float64, extent) * cycles_per_turn);
  parallel_ranges(pieces, cycles, [&](Value begin, Value end, Value) {
    loop(begin, end, 1, [&](Value index) {
      const Value stop = min((index + 1) * turns, extent);
      const Variable result(Scope(scope).emit(identity_of(node->reduction, dtype)));
      loop(index * turns, stop, kMaxTurnsPerPart, [&](Value start) {
        Scope inside(scope);
        inside.bind(first, start).bind(length, min(stop - start, kMaxTurnsPerPart));
        const Value next = inside.emit(part);
        result.set(combine(node->reduction, result.get(), next));
      });
      (partial + index).store(result.get());
    });
  });

  const Variable total(partial.load());
  loop(1, pieces, 1, [&](Value index) {
    const Value next = (partial + index).load();
    total.set(combine(node->reduction, total.get(), next));
  });
  return cast(node.dtype(), total.get());
}

}  // namespace

void share_whole_reductions(Scope& scope, const Expr& expr) {
  for (const Expr& node : scope.ready_nodes(expr)) {
    if (node->kind != ExprKind::Reduce || node->operands[0].as_dim() == nullptr) continue;
    const Dim& extent = *node->operands[0].as_dim();
    const double cycles = Costs(scope.code()).of_node(node, {});
    if (extent.is_constant() && cycles < 4 * kCyclesPerPiece) continue;

    const Value turns = scope.emit(extent);
    const auto nonempty = [&] {
      Scope inside(scope);
      inside.assume_positive(extent);
      return reduce_in_pieces(inside, node, turns, cycles / static_cast<double>(estimate_extent(node)));
    };
    const Value identity = scope.emit(identity_of(node->reduction, node.dtype()));
    scope.define(node, choose(turns > 0, nonempty, [&] { return identity; }));
  }
}

}  // namespace relay::compiler::codegen
