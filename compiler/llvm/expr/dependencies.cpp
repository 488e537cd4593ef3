#include "compiler/llvm/expr/dependencies.h"

#include <iterator>
#include <unordered_set>

namespace relay::compiler::codegen {

namespace {

void merge(Inputs& into, const Inputs& more) {
  Inputs all;
  std::set_union(into.begin(), into.end(), more.begin(), more.end(), std::back_inserter(all));
  into = std::move(all);
}

}  // namespace

const Inputs& Dependencies::of(const Atom& atom) {
  if (const auto known = atoms_.find(atom.fingerprint); known != atoms_.end()) return known->second;
  Inputs inputs;
  if (atom.kind == AtomKind::Symbol) {
    inputs.push_back(atom.id);
  } else {
    for (const Dim& operand : atom.operands) merge(inputs, of(operand));
  }
  return atoms_[atom.fingerprint] = std::move(inputs);
}

Inputs Dependencies::of(const Dim& dim) {
  Inputs inputs;
  for (const Term& term : dim.terms()) {
    for (const AtomRef& factor : term.factors) merge(inputs, of(*factor));
  }
  return inputs;
}

const Inputs& Dependencies::of(const Expr& expr) {
  if (const auto known = exprs_.find(expr->fingerprint); known != exprs_.end()) return known->second;
  Inputs inputs;
  switch (expr->kind) {
    case ExprKind::Index: inputs = of(expr->dim); break;
    case ExprKind::Accumulator: inputs = {kAccumulatorInput}; break;
    case ExprKind::Variable: inputs = {variable_input(expr->slot)}; break;
    case ExprKind::Reduce:
      inputs = of(expr->operands[1]);
      if (expr->dim.is_symbol()) std::erase(inputs, input_of(expr->dim));
      merge(inputs, of(expr->operands[0]));
      break;
    default:
      for (const Expr& operand : expr->operands) merge(inputs, of(operand));
  }
  return exprs_[expr->fingerprint] = std::move(inputs);
}

std::optional<Dim> Dependencies::stride(const Dim& offset, const Dim& symbol) {
  const auto atom_stride = [&](const Atom& atom) -> std::optional<Dim> {
    if (atom.kind == AtomKind::Symbol) return Dim(1);
    if (atom.kind != AtomKind::Select || contains(of(atom.operands[0]), input_of(symbol)))
      return std::nullopt;
    const std::optional<Dim> then = stride(atom.operands[1], symbol);
    const std::optional<Dim> otherwise = stride(atom.operands[2], symbol);
    if (!then || !otherwise) return std::nullopt;
    return select(atom.operands[0], *then, *otherwise);
  };

  Dim total;
  for (const Term& term : offset.terms()) {
    const auto moves = [&](const AtomRef& factor) { return contains(of(*factor), input_of(symbol)); };
    const auto moving = std::count_if(term.factors.begin(), term.factors.end(), moves);
    if (moving == 0) continue;
    if (moving > 1) return std::nullopt;
    Dim step = term.coefficient;
    for (const AtomRef& factor : term.factors) {
      const std::optional<Dim> part = moves(factor) ? atom_stride(*factor) : Dim::from_atom(factor);
      if (!part) return std::nullopt;
      step = step * *part;
    }
    total = total + step;
  }
  return total;
}

std::optional<Dim> Dependencies::stride(const Expr& offset, const Dim& symbol) {
  if (!uses(offset, symbol)) return Dim(0);
  if (offset.dtype() != DType::Int64) return std::nullopt;
  if (const Dim* dim = offset.as_dim()) return stride(*dim, symbol);

  const ExprKind kind = offset->kind;
  if (kind != ExprKind::Add && kind != ExprKind::Subtract && kind != ExprKind::Multiply) return std::nullopt;
  const std::optional<Dim> a = stride(offset->operands[0], symbol);
  const std::optional<Dim> b = stride(offset->operands[1], symbol);
  if (!a || !b) return std::nullopt;
  if (kind != ExprKind::Multiply) return kind == ExprKind::Add ? *a + *b : *a - *b;
  if (*a == Dim(0) && offset->operands[0].as_dim()) return *offset->operands[0].as_dim() * *b;
  if (*b == Dim(0) && offset->operands[1].as_dim()) return *offset->operands[1].as_dim() * *a;
  return std::nullopt;
}

void walk_down(const Expr& expr, const std::function<bool(const Expr&)>& enter) {
  std::unordered_set<Fingerprint, Fingerprint::Hash> seen;
  std::vector<const Expr*> pending{&expr};
  while (!pending.empty()) {
    const Expr& node = *pending.back();
    pending.pop_back();
    if (!seen.insert(node->fingerprint).second || !enter(node)) continue;
    for (const Expr& operand : node->operands) pending.push_back(&operand);
  }
}

}  // namespace relay::compiler::codegen
