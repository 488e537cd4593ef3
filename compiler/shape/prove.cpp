// Proofs of inequalities, by replacing one atom at a time with a bound on it.

#include "compiler/shape/polynomial.h"

namespace relay::compiler {
namespace {

/// A proof that takes more steps than this is given up, which only costs a run-time check.
constexpr int kProofSteps = 24;
/// A difference of larger constants could wrap.
constexpr int64_t kSafeMagnitude = int64_t{1} << 48;

bool has_safe_constants(const Dim& dim) {
  const auto safe = [](int64_t value) { return value > -kSafeMagnitude && value < kSafeMagnitude; };
  for (const Term& term : dim.terms()) {
    if (!safe(term.coefficient)) return false;
  }
  return safe(dim.constant_term());
}

bool has_symbolic_bounds(const Atom& atom) {
  switch (atom.kind) {
    case AtomKind::Symbol: return atom.extent && !atom.extent->is_constant();
    case AtomKind::Any:
    case AtomKind::Less:
    case AtomKind::Equal: return false;
    default: return true;
  }
}

/// The outermost atom, since its bounds can mention only the others.
const Atom* next_to_eliminate(const Dim& dim) {
  const Atom* best = nullptr;
  for (const Term& term : dim.terms()) {
    for (const AtomRef& factor : term.factors) {
      // An index with a constant extent counts too when it has a symbolic stride.
      const bool useful = has_symbolic_bounds(*factor) || (factor->extent && term.factors.size() > 1);
      if (useful && (best == nullptr || compare(*best, *factor) < 0)) best = factor.get();
    }
  }
  return best;
}

class Prover {
 public:
  bool non_negative(const Dim& dim) {
    const Interval bounds = dim.bounds();
    if (bounds.low >= 0) return true;
    if (bounds.high < 0 || --steps_ < 0 || !has_safe_constants(dim)) return false;
    const Atom* atom = next_to_eliminate(dim);
    const auto form = atom ? split_on(dim, *atom) : std::nullopt;
    if (!form) return false;
    const Interval sign = form->coefficient.bounds();
    if (sign.low < 0 && sign.high > 0) return false;
    return eliminate(*atom, *form, sign.low >= 0);
  }

 private:
  /// With a `rising` coefficient the worst case is the atom's least value; otherwise its greatest.
  bool eliminate(const Atom& atom, const LinearForm& form, bool rising) {
    const auto holds_at = [&](const Dim& value) {
      return has_safe_constants(value) && non_negative(form.coefficient * value + form.rest);
    };
    if (atom.kind == AtomKind::Symbol) return holds_at(rising ? Dim(0) : atom.extent.value_or(0) - 1);
    const Dim& a = atom.operands[atom.operands.size() - 2];
    const Dim& b = atom.operands.back();
    // Loop indices are divided only by the lengths of axes that hold them, which are then not 0.
    const bool positive_divisor = b.bounds().low > 0 || (b.bounds().low == 0 && has_index(a));
    switch (atom.kind) {
      case AtomKind::FloorMod: return positive_divisor && holds_at(rising ? Dim(0) : b - 1);
      case AtomKind::FloorDiv:
        return positive_divisor && has_safe_constants(b) &&
               non_negative(form.coefficient * (rising ? a - b + 1 : a) + b * form.rest + b - 1);
      case AtomKind::Min: return rising ? holds_at(a) && holds_at(b) : holds_at(a) || holds_at(b);
      case AtomKind::Max: return rising ? holds_at(a) || holds_at(b) : holds_at(a) && holds_at(b);
      default: return holds_at(a) && holds_at(b);
    }
  }

  static bool has_index(const Dim& dim) {
    for (const AtomRef& symbol : dim.symbols()) {
      if (symbol->extent) return true;
    }
    return false;
  }

  int steps_ = kProofSteps;
};

}  // namespace

bool prove_at_least(const Dim& a, const Dim& b) {
  const Interval left = a.bounds();
  const Interval right = b.bounds();
  if (left.low >= right.high || a == b) return true;
  if (left.high < right.low || !has_safe_constants(a) || !has_safe_constants(b)) return false;
  return Prover().non_negative(a - b);
}

}  // namespace relay::compiler
