#include "compiler/ir/small_tensors.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/tir/scalar.h"

namespace relay::compiler {
namespace {

constexpr int64_t kMaxFollowed = 64;
/// Nested reductions multiply when they are unrolled.
constexpr size_t kMaxResolved = 1 << 16;
/// A size with more atoms than this, or with larger numbers, is program arithmetic, which may wrap.
constexpr int kMaxAtoms = 48;
constexpr int64_t kMaxMagnitude = int64_t{1} << 32;

bool is_modest(const Dim& dim, int& atoms) {
  const auto modest = [](int64_t number) { return number > -kMaxMagnitude && number < kMaxMagnitude; };
  for (const Term& term : dim.terms()) {
    if (!modest(term.coefficient) || !modest(dim.constant_term())) return false;
    for (const AtomRef& factor : term.factors) {
      if (--atoms < 0) return false;
      for (const Dim& operand : factor->operands) {
        if (!is_modest(operand, atoms)) return false;
      }
    }
  }
  return true;
}

bool is_worth_keeping(const Expr& element) {
  if (element.is_constant()) return true;
  const Dim* dim = (element->kind == ExprKind::Cast ? element->operands[0] : element).as_dim();
  int atoms = kMaxAtoms;
  return dim != nullptr && is_modest(*dim, atoms);
}

class Follower {
 public:
  Follower(std::span<const TensorType> inputs, const KnownElement& known,
           std::vector<Requirement>& requirements)
      : inputs_(inputs), known_(known), requirements_(requirements) {}

  /// The expression without loads, or an undefined one.
  Expr resolve(const Expr& expr) {
    if (const auto found = resolved_.find(expr->fingerprint); found != resolved_.end()) return found->second;
    if (resolved_.size() >= kMaxResolved) return {};
    Expr result = resolve_anew(expr);
    resolved_.emplace(expr->fingerprint, result);
    return result;
  }

 private:
  Expr resolve_anew(const Expr& expr) {
    if (expr->kind == ExprKind::Reduce) return unroll(expr);
    if (expr->kind == ExprKind::Guard || expr->kind == ExprKind::Select) {
      const Expr condition = resolve(expr->operands[0]);
      if (!condition.defined()) return {};
      if (condition.is_constant()) return resolve(expr->operands[value_of(condition).bits != 0 ? 1 : 2]);
      if (expr->kind == ExprKind::Guard) return {};
    }
    std::vector<Expr> operands;
    for (const Expr& operand : expr->operands) {
      if (!operands.emplace_back(resolve(operand)).defined()) return {};
    }
    if (expr->kind == ExprKind::Load) {
      const Expr offset = flat_offset(operands, inputs_[expr->slot].shape);
      return offset.is_constant() ? known_(expr->slot, value_of(offset).bits) : Expr();
    }
    if (expr->kind == ExprKind::Check) {
      const Dim* condition = operands[0].as_dim();
      if (condition == nullptr || *condition == 0) return {};
      const bool has_index = operands.size() > 2 && operands[2].as_dim() && operands[3].as_dim();
      requirements_.push_back(
          {*condition, has_index ? index_message(expr->text, *operands[2].as_dim(), *operands[3].as_dim())
                                 : Message("{}", expr->text)});
      return operands[1];
    }
    return operands.empty() ? expr : with_operands(expr, std::move(operands));
  }

  /// A decoder finds its length as the sum of a mask of ones.
  Expr count_equal_terms(const Expr& reduction) {
    const Expr& extent = reduction->operands[0];
    if (reduction->reduction != Reduction::Sum || reduction.dtype() != DType::Int64 || !extent.as_dim() ||
        reduction->operands[1]->kind != ExprKind::Load)
      return {};
    const Expr term = known_(reduction->operands[1]->slot, std::nullopt);
    return term.defined() ? term * extent : Expr();
  }

  Expr unroll(const Expr& reduction) {
    const Expr& extent = reduction->operands[0];
    if (!extent.is_constant() || value_of(extent).bits > kMaxFollowed) return count_equal_terms(reduction);
    Expr total = identity_of(reduction->reduction, reduction.dtype());
    for (int64_t turn = 0; turn < value_of(extent).bits; ++turn) {
      const Expr term = resolve(substitute(reduction->operands[1], [&](const Dim& symbol) {
        return symbol == reduction->dim ? std::optional<Dim>(turn) : std::nullopt;
      }));
      if (!term.defined()) return {};
      total = binary(combiner_of(reduction->reduction), total, term);
    }
    return total;
  }

  std::span<const TensorType> inputs_;
  const KnownElement& known_;
  std::vector<Requirement>& requirements_;
  std::unordered_map<Fingerprint, Expr, Fingerprint::Hash> resolved_;
};

}  // namespace

FollowedElements follow_elements(const Tensor& result, std::span<const TensorType> inputs,
                                 const KnownElement& known) {
  FollowedElements followed;
  const auto count = constant_shape(result.shape) ? result.size().constant() : std::nullopt;
  if (count == 0) followed.all_constant = true;
  if (!count || *count > kMaxFollowed || is_float(result.dtype)) return followed;
  Follower follower(inputs, known, followed.requirements);
  followed.all_constant = true;
  for (int64_t offset = 0; offset < *count; ++offset) {
    const Expr element = follower.resolve(result.flat(offset));
    const bool kept = element.defined() && is_worth_keeping(element);
    followed.elements.push_back(kept ? element : Expr());
    followed.all_constant = followed.all_constant && kept && element.is_constant();
  }
  if (std::ranges::none_of(followed.elements, &Expr::defined)) followed.elements.clear();
  return followed;
}

}  // namespace relay::compiler
