#include "compiler/llvm/map/comparisons.h"

#include <unordered_set>

namespace relay::compiler::codegen {

namespace {

bool is_operation_on(Dependencies& dependencies, const Atom& atom, const Dim& loop) {
  return atom.kind != AtomKind::Symbol && contains(dependencies.of(atom), input_of(loop));
}

Dim settle(Dependencies& dependencies, const Dim& dim, const Dim& loop, const Outcomes& outcomes) {
  const auto settle_atom = [&](const AtomRef& atom) -> Dim {
    if (const auto known = outcomes.find(atom->fingerprint); known != outcomes.end()) return known->second;
    if (!is_operation_on(dependencies, *atom, loop)) return Dim::from_atom(atom);
    Shape operands;
    for (const Dim& operand : atom->operands)
      operands.push_back(settle(dependencies, operand, loop, outcomes));
    return operands == atom->operands ? Dim::from_atom(atom) : compiler::apply(atom->kind, operands);
  };
  Dim sum = dim.constant_term();
  for (const Term& term : dim.terms()) {
    Dim product = term.coefficient;
    for (const AtomRef& atom : term.factors) product = product * settle_atom(atom);
    sum = sum + product;
  }
  return sum;
}

}  // namespace

std::vector<Comparison> comparisons_along(Dependencies& dependencies, const Expr& expr, const Dim& loop,
                                          bool in_reductions) {
  std::vector<Comparison> found;
  std::unordered_set<Fingerprint, Fingerprint::Hash> seen;
  const std::function<void(const Dim&)> search = [&](const Dim& dim) {
    for (const Term& term : dim.terms()) {
      for (const AtomRef& atom : term.factors) {
        if (!is_operation_on(dependencies, *atom, loop) || !seen.insert(atom->fingerprint).second) continue;
        for (const Dim& operand : atom->operands) search(operand);
        if (atom->kind != AtomKind::Less) continue;
        const Dim gap = atom->operands[1] - atom->operands[0];
        const int64_t stride = dependencies.stride(gap, loop).value_or(0).constant().value_or(0);
        if (stride != 0) found.push_back({atom.get(), gap, stride});
      }
    }
  };
  walk_down(expr, [&](const Expr& node) {
    if (node->kind == ExprKind::Index) search(node->dim);
    return in_reductions || node->kind != ExprKind::Reduce;
  });
  return found;
}

Expr with_outcomes(Dependencies& dependencies, const Expr& expr, const Dim& loop, const Outcomes& outcomes) {
  return transform(expr, [&](const Expr& node) {
    if (node->kind != ExprKind::Index || !dependencies.uses(node, loop)) return node;
    const Dim settled = settle(dependencies, node->dim, loop, outcomes);
    return node.dtype() == DType::Bool ? Expr::boolean(settled) : Expr(settled);
  });
}

}  // namespace relay::compiler::codegen
