#include "compiler/llvm/contraction/visible_keys.h"

namespace relay::compiler::codegen {
namespace {

/// How much an int64 grows with `position`, if that is a constant.
std::optional<int64_t> slope_of(const Expr& expr, const Dim& position) {
  if (const Dim* dim = expr.as_dim()) {
    const std::optional<Dim> stride = stride_of(*dim, position);
    return stride ? stride->constant() : std::nullopt;
  }
  if (expr->kind == ExprKind::Add || expr->kind == ExprKind::Subtract) {
    const auto first = slope_of(expr->operands[0], position);
    const auto second = slope_of(expr->operands[1], position);
    if (!first || !second || std::max(*first, *second) > 1 || std::min(*first, *second) < -1)
      return std::nullopt;
    return expr->kind == ExprKind::Add ? *first + *second : *first - *second;
  }
  std::vector<Dim> symbols;
  collect_symbols(expr, symbols);
  const bool is_fixed = std::ranges::count(symbols, position) == 0 && !has_node(expr, ExprKind::Accumulator);
  return is_fixed ? std::optional(0) : std::nullopt;
}

/// The sides of `a < b`, if the condition is that.
std::optional<std::pair<Expr, Expr>> sides_of_less(const Expr& condition) {
  if (condition->kind == ExprKind::Less && condition->operands[0].dtype() == DType::Int64)
    return std::pair(condition->operands[0], condition->operands[1]);
  const Atom* atom = condition.as_dim() != nullptr ? condition->dim.atom() : nullptr;
  if (atom == nullptr || atom->kind != AtomKind::Less) return std::nullopt;
  return std::pair<Expr, Expr>(atom->operands[0], atom->operands[1]);
}

}  // namespace

VisibleKeys::VisibleKeys(const AttentionKernel& kernel) : kernel_(kernel) {
  const Expr hidden = Expr::lowest(DType::Float32);
  for (Expr score = kernel.score; score->kind == ExprKind::Select;) {
    const bool hides = identical(score->operands[1], hidden);
    if (!hides && !identical(score->operands[2], hidden)) break;
    add_limit(score->operands[0], hides);
    score = Expr(score->operands[hides ? 2 : 1]);
  }
}

void VisibleKeys::add_limit(Expr condition, bool hides) {
  if (condition->kind == ExprKind::LessEqual) {
    condition = condition->operands[1] < condition->operands[0];
    hides = !hides;
  } else if (condition.as_dim() != nullptr && !sides_of_less(condition)) {
    condition = Expr::boolean(!condition->dim);
    hides = !hides;
  }
  const auto sides = sides_of_less(condition);
  if (!sides) return;
  const auto [low, high] =
      hides ? std::pair(sides->second, sides->first) : std::pair(sides->first + 1, sides->second);
  const auto low_slope = slope_of(low, kernel_.position);
  const auto high_slope = slope_of(high, kernel_.position);
  if (!low_slope || !high_slope || (*low_slope != 0 && *high_slope != 0)) return;
  const int64_t slope = *low_slope == 0 ? *high_slope : *low_slope;
  if (slope != 1 && slope != -1) return;
  const SymbolMap at_start = [&](const Dim& symbol) {
    return symbol == kernel_.position ? std::optional<Dim>(0) : std::nullopt;
  };
  limits_.push_back({substitute(low, at_start), substitute(high, at_start), *low_slope > *high_slope});
}

VisibleKeys::Range VisibleKeys::for_row(Scope& batch, Value row) const {
  // Near the ends of int64, a side may wrap around.
  constexpr int64_t kModest = int64_t{1} << 61;
  const auto is_modest = [](Value side) { return (side > -kModest) & (side < kModest); };
  Scope scope(batch);
  scope.bind(kernel_.row, row);
  Range range = {0, scope.emit(kernel_.position.extent())};
  for (const Limit& limit : limits_) {
    const Value low = scope.emit(limit.low);
    const Value high = scope.emit(limit.high);
    const Value holds = is_modest(low) & is_modest(high);
    if (limit.hides_later_keys) {
      range.end = select(holds, min(range.end, high - low + 1), range.end);
    } else {
      range.begin = select(holds, max(range.begin, low - high), range.begin);
    }
  }
  return range;
}

VisibleKeys::Range VisibleKeys::for_rows(Scope& batch, Value first, Value count) const {
  if (!hides_any()) return for_row(batch, first);
  const Variable begin(INT64_MAX);
  const Variable end(0);
  loop(first, first + count, 1, [&](Value row) {
    const Range range = for_row(batch, row);
    begin.set(min(begin.get(), range.begin));
    end.set(max(end.get(), range.end));
  });
  return {begin.get(), end.get()};
}

}  // namespace relay::compiler::codegen
