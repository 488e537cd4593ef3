#include "compiler/llvm/map/row_cache.h"

namespace relay::compiler::codegen {

namespace {

/// The cycles for each vector that a cache must save to pay for its extra pass.
constexpr double kLeastSaving = 8;

Expr replace_node(const Expr& expr, const Expr& old_node, const Expr& new_node) {
  return transform(expr, [&](const Expr& node) { return identical(node, old_node) ? new_node : node; });
}

/// Whether every Reduce runs along the row, always, and once for each row.
bool reduces_whole_rows(Dependencies& dependencies, const MapLoops& map, std::vector<Expr>& reductions) {
  const Dim& inner = map.loops.back();
  bool holds = true;
  for_each_node(map.value, [&](const Expr& node) {
    if (node->kind == ExprKind::Guard && has_node(node, ExprKind::Reduce)) holds = false;
    if (node->kind != ExprKind::Reduce) return;
    holds = holds && identical(node->operands[0], inner.extent()) && !dependencies.uses(node, inner) &&
            std::all_of(map.loops.begin(), map.loops.end() - 1,
                        [&](const Dim& loop) { return dependencies.uses(node, loop); });
    reductions.push_back(node);
  });
  for (const Expr& reduce : reductions) {
    for (const Expr& other : reductions) holds = holds && !dependencies.uses(reduce, other->dim);
  }
  return holds && !reductions.empty();
}

}  // namespace

std::optional<RowCache> find_row_cache(KernelCode& code, const MapLoops& map) {
  Dependencies& dependencies = code.dependencies();
  std::vector<Expr> reductions;
  if (!reduces_whole_rows(dependencies, map, reductions)) return std::nullopt;

  const Dim& inner = map.loops.back();
  const auto for_each_moving_node = [&](const Expr& expr, const std::function<void(const Expr&)>& visit) {
    walk_down(expr, [&](const Expr& node) {
      const bool moves = dependencies.uses(node, inner);
      if (moves) visit(node);
      return moves;
    });
  };
  std::unordered_map<Fingerprint, int, Fingerprint::Hash> reuses;
  for (const Expr& reduce : reductions) {
    for_each_moving_node(replace_symbol(reduce->operands[1], reduce->dim, inner),
                         [&](const Expr& node) { ++reuses[node->fingerprint]; });
  }

  const Costs costs(code);
  const VectorAxis axis(inner, inner.extent(), code.target().lanes);
  Expr cached;
  double best_saving = kLeastSaving;
  for_each_moving_node(map.value, [&](const Expr& candidate) {
    const auto found = reuses.find(candidate->fingerprint);
    if (found == reuses.end() || candidate.dtype() != map.value.dtype()) return;
    double saving = 0;
    for_each_moving_node(candidate,
                         [&](const Expr& node) { saving += found->second * costs.of_node(node, axis); });
    if (saving <= best_saving) return;
    best_saving = saving;
    cached = candidate;
  });
  if (!cached.defined()) return std::nullopt;

  // The row's own use goes first, since rewriting a Reduce inside `cached` would hide it.
  const Expr read = Expr::load(cached.dtype(), code.output_slot(), {map.offset()});
  const Expr value = transform(replace_node(map.value, cached, read), [&](const Expr& node) {
    if (node->kind != ExprKind::Reduce) return node;
    const Expr body = replace_node(node->operands[1], replace_symbol(cached, inner, node->dim),
                                   replace_symbol(read, inner, node->dim));
    return with_operands(node, {node->operands[0], body});
  });
  return RowCache{cached, value};
}

}  // namespace relay::compiler::codegen
