#include "compiler/llvm/expr/costs.h"

#include <cmath>

#include "compiler/llvm/expr/math.h"

namespace relay::compiler::codegen {

namespace {

constexpr double kSimpleCycles = 0.5;
/// Folding a vector's lanes into one, with the loops' set-up.
constexpr double kFoldCycles = 12;
/// An accumulator cannot take a new value more often than this, unless there are several.
constexpr double kScalarTurnCycles = 3;

/// The table of traits speaks of float32 and of any operands. Two cases differ from it.
Effort effort_of_node(const Expr& node) {
  if (node->kind == ExprKind::Power && node->operands[1].is_constant()) return Effort::Division;
  if (calls_library(node->kind, node.dtype())) return Effort::LibraryCall;
  return effort_of(node->kind);
}

}  // namespace

VectorAxis::VectorAxis(const Dim& loop, const Dim& extent, int lanes) : symbol(loop) {
  const auto length = static_cast<double>(std::max<int64_t>(estimate(extent), 1));
  filled = length / std::ceil(length / lanes);
}

std::vector<Expr> reduce_chain(const Expr& reduce) {
  std::vector<Expr> chain{reduce};
  while (true) {
    const Expr body = chain.back()->operands[1];
    if (body->kind != ExprKind::Reduce || body->reduction != reduce->reduction) return chain;
    chain.push_back(body);
  }
}

int64_t estimate_extent(const Expr& reduce) {
  constexpr int64_t kSetByData = 8;
  const Dim* extent = reduce->operands[0].as_dim();
  return extent == nullptr
             ? kSetByData
             : std::clamp<int64_t>(estimate(*extent), 1, std::max<int64_t>(extent->bounds().high, 1));
}

double Costs::of_access(const std::optional<Dim>& stride) const {
  if (!stride) return 2.0 * lanes_;
  const Interval bounds = stride->bounds();
  if (bounds.low >= -1 && bounds.high <= 1) return 1;
  if (stride->is_constant() && bounds.low > 0 && bounds.low <= kMaxShuffledStride)
    return 1.5 * static_cast<double>(bounds.low);
  return 1.5 * lanes_;
}

double Costs::of_node(const Expr& node, const VectorAxis& axis) const {
  Dependencies& dependencies = code_.dependencies();
  const bool is_vector = axis.symbol.is_symbol() && dependencies.uses(node, axis.symbol);
  const ExprKind kind = node->kind;
  if (kind == ExprKind::Reduce) return plan_reduce(node, is_vector ? axis : VectorAxis()).cycles;
  if (kind == ExprKind::Load) {
    if (!is_vector) return 1;
    return of_access(
        dependencies.stride(element_offset(code_.kernel(), node->slot, node->operands), axis.symbol));
  }
  if (kind == ExprKind::Guard) return is_vector && dependencies.uses(node->operands[0], axis.symbol) ? 4 : 1;
  const Effort effort = effort_of_node(node);
  const int repeats = effort == Effort::LibraryCall && is_vector ? lanes_ : 1;
  return kSimpleCycles * instructions_for(effort) * repeats;
}

double Costs::of_turn(std::span<const Expr> chain, const VectorAxis& axis) const {
  Dependencies& dependencies = code_.dependencies();
  double cycles = kSimpleCycles;
  walk_down(chain.back()->operands[1], [&](const Expr& node) {
    const auto repeats = [&](const Expr& loop) { return dependencies.uses(node, loop->dim); };
    if (std::none_of(chain.begin(), chain.end(), repeats)) return false;
    cycles += of_node(node, axis);
    return node->kind != ExprKind::Reduce;
  });
  return cycles;
}

Costs::ReducePlan Costs::plan_reduce(const Expr& reduce, const VectorAxis& axis) const {
  const std::vector<Expr> chain = reduce_chain(reduce);
  double turns = 1;
  for (const Expr& loop : chain) turns *= static_cast<double>(estimate_extent(loop));

  const double turn = of_turn(chain, axis);
  ReducePlan best{std::nullopt, turns * (axis.symbol.is_symbol() ? turn : std::max(turn, kScalarTurnCycles))};
  for (size_t place = chain.size(); place-- > 0;) {
    const VectorAxis own(chain[place]->dim, estimate_extent(chain[place]), lanes_);
    const double cycles = axis.filled * (turns / own.filled * of_turn(chain, own) + kFoldCycles);
    if (cycles < best.cycles) best = {place, cycles};
  }
  return best;
}

}  // namespace relay::compiler::codegen
