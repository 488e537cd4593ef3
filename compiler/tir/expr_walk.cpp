// Visiting and rewriting expressions.

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "compiler/tir/expr.h"

namespace relay::compiler {
namespace {

using Change = std::function<Expr(const Expr&)>;

void visit_once(const Expr& expr, const std::function<void(const Expr&)>& visit,
                std::unordered_set<Fingerprint, Fingerprint::Hash>& seen) {
  if (!seen.insert(expr->fingerprint).second) return;
  for (const Expr& operand : expr->operands) visit_once(operand, visit, seen);
  visit(expr);
}

Expr rebuild(const Expr& expr, const Change& change,
             std::unordered_map<Fingerprint, Expr, Fingerprint::Hash>& done) {
  if (const auto found = done.find(expr->fingerprint); found != done.end()) return found->second;
  std::vector<Expr> operands;
  for (const Expr& operand : expr->operands) operands.push_back(rebuild(operand, change, done));
  const bool same = std::ranges::equal(operands, expr->operands, identical);
  const Expr result = change(same ? expr : with_operands(expr, std::move(operands)));
  done.emplace(expr->fingerprint, result);
  return result;
}

}  // namespace

void for_each_node(const Expr& expr, const std::function<void(const Expr&)>& visit) {
  std::unordered_set<Fingerprint, Fingerprint::Hash> seen;
  visit_once(expr, visit, seen);
}

bool has_node(const Expr& expr, ExprKind kind) {
  bool found = false;
  for_each_node(expr, [&](const Expr& node) { found = found || node->kind == kind; });
  return found;
}

Expr transform(const Expr& expr, const Change& change) {
  std::unordered_map<Fingerprint, Expr, Fingerprint::Hash> done;
  return rebuild(expr, change, done);
}

Expr substitute(const Expr& expr, const SymbolMap& replacement) {
  return transform(expr, [&](const Expr& node) {
    const Dim* dim = node.as_dim();
    if (dim == nullptr || dim->is_constant()) return node;
    const Dim value = substitute(*dim, replacement);
    return node.dtype() == DType::Bool ? Expr::boolean(value) : Expr(value);
  });
}

void collect_symbols(const Expr& expr, std::vector<Dim>& symbols) {
  std::vector<Dim> used;
  std::vector<Dim> bound;
  for_each_node(expr, [&](const Expr& node) {
    collect_symbols(node->dim, node->kind == ExprKind::Reduce ? bound : used);
  });
  for (const Dim& symbol : used) {
    if (std::ranges::find(bound, symbol) == bound.end()) collect_symbols(symbol, symbols);
  }
}

}  // namespace relay::compiler
