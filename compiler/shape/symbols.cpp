// Finding and replacing the symbols in a Dim.

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "compiler/shape/polynomial.h"

namespace relay::compiler {
namespace {

constexpr int64_t kTypicalSize = 32;
/// Up to this many terms or symbols, the quadratic way is the faster.
constexpr size_t kFewItems = 32;

class Substitution {
 public:
  explicit Substitution(const SymbolMap& replacement) : replacement_(replacement) {}

  Dim of(const Dim& dim) {
    const auto changes = [&](const AtomRef& symbol) { return of(symbol).atom() != symbol.get(); };
    if (std::ranges::none_of(dim.symbols(), changes)) return dim;
    return sum_of(dim.terms()) + dim.constant_term();
  }

 private:
  /// A long sum is halved, since each addition copies both its operands.
  Dim sum_of(std::span<const Term> terms) {
    if (terms.size() > kFewItems)
      return sum_of(terms.first(terms.size() / 2)) + sum_of(terms.subspan(terms.size() / 2));
    Dim sum = 0;
    for (const Term& term : terms) {
      Dim value = term.coefficient;
      for (const AtomRef& factor : term.factors) value = value * of(factor);
      sum = sum + value;
    }
    return sum;
  }

  const Dim& of(const AtomRef& atom) {
    if (const auto found = done_.find(atom.get()); found != done_.end()) return found->second;
    Dim result;
    if (atom->operands.empty()) {
      result = Dim::from_atom(atom);
      if (atom->kind == AtomKind::Symbol) result = replacement_(result).value_or(result);
    } else {
      Shape operands;
      for (const Dim& operand : atom->operands) operands.push_back(of(operand));
      result = operands == atom->operands ? Dim::from_atom(atom) : compiler::apply(atom->kind, operands);
    }
    return done_.emplace(atom.get(), std::move(result)).first->second;
  }

  const SymbolMap& replacement_;
  std::unordered_map<const Atom*, Dim> done_;
};

}  // namespace

Dim substitute(const Dim& dim, const SymbolMap& replacement) {
  if (dim.is_constant()) return dim;
  if (dim.is_symbol()) return replacement(dim).value_or(dim);
  return Substitution(replacement).of(dim);
}

Shape substitute(std::span<const Dim> shape, const SymbolMap& replacement) {
  Shape result;
  result.reserve(shape.size());
  Substitution shared(replacement);  // The lengths of one shape often have large parts in common.
  for (const Dim& dim : shape)
    result.push_back(dim.is_constant() || dim.is_symbol() ? substitute(dim, replacement) : shared.of(dim));
  return result;
}

Dim substitute(const Dim& dim, const Dim& symbol, const Dim& replacement) {
  if (!depends_on(dim, symbol)) return dim;
  return substitute(
      dim, [&](const Dim& found) { return found == symbol ? std::optional(replacement) : std::nullopt; });
}

void collect_symbols(const Dim& dim, std::vector<Dim>& symbols) {
  if (dim.symbols().size() > kFewItems) {
    std::unordered_set<const Atom*> known;
    for (const Dim& symbol : symbols) known.insert(symbol.atom());
    for (const AtomRef& symbol : dim.symbols()) {
      if (!known.contains(symbol.get())) symbols.push_back(Dim::from_atom(symbol));
    }
    return;
  }
  for (const AtomRef& symbol : dim.symbols()) {
    if (std::ranges::find(symbols, symbol.get(), &Dim::atom) == symbols.end()) {
      symbols.push_back(Dim::from_atom(symbol));
    }
  }
}

bool depends_on(const Dim& dim, const Dim& symbol) {
  const Atom* wanted = symbol.atom();
  for (const AtomRef& found : dim.symbols()) {
    if (found.get() == wanted) return true;
  }
  return false;
}

std::optional<Dim> stride_of(const Dim& dim, const Dim& symbol) {
  if (!depends_on(dim, symbol)) return Dim(0);
  const auto form = split_on(dim, *symbol.atom());
  if (!form || depends_on(form->coefficient, symbol) || depends_on(form->rest, symbol)) return std::nullopt;
  return form->coefficient;
}

int64_t estimate(const Dim& dim) {
  const Dim value = substitute(dim, [](const Dim& symbol) -> std::optional<Dim> {
    return std::min(kTypicalSize, symbol.bounds().high);
  });
  // A difference of unknown sizes is no more likely to be empty than any other.
  return dim.is_constant() || value.constant() > 0 ? value.constant_term() : kTypicalSize;
}

}  // namespace relay::compiler
