#include "compiler/ops/movement/inferred_length.h"

#include <algorithm>

namespace relay::compiler {
namespace {

/// Splits each product into its coefficient and atoms. A sum stays whole.
Shape factors_of(const Shape& shape) {
  Shape factors;
  for (const Dim& dim : shape) {
    if (dim.terms().size() != 1 || dim.constant_term() != 0) {
      factors.push_back(dim);
      continue;
    }
    factors.emplace_back(dim.terms().front().coefficient);
    for (const AtomRef& atom : dim.terms().front().factors) factors.push_back(Dim::from_atom(atom));
  }
  return factors;
}

/// `dividend` / `factor`, if `factor` is an atom that every term has.
std::optional<Dim> without_factor(const Dim& dividend, const Dim& factor) {
  if (!factor.atom() || dividend.is_constant() || dividend.constant_term() != 0) return std::nullopt;
  std::vector<Term> terms(dividend.terms().begin(), dividend.terms().end());
  for (Term& term : terms) {
    const auto found = std::ranges::find_if(
        term.factors, [&](const AtomRef& atom) { return Dim::from_atom(atom) == factor; });
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return Dim::from_terms(0, std::move(terms));
}

}  // namespace

Dim inferred_length(const Shape& input, const Shape& others) {
  Shape dividend = factors_of(input);
  Shape left_over;
  for (const Dim& factor : factors_of(others)) {
    const auto same = std::ranges::find(dividend, factor);
    if (same == dividend.end()) {
      left_over.push_back(factor);
    } else {
      dividend.erase(same);
    }
  }
  Dim total = product(dividend);
  Dim rest = 1;
  for (const Dim& factor : left_over) {
    if (const auto reduced = without_factor(total, factor)) {
      total = *reduced;
    } else {
      rest = rest * factor;
    }
  }
  return floor_div(total, rest);
}

}  // namespace relay::compiler
