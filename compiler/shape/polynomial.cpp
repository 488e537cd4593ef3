// Dim's normal form, and its ring arithmetic, which wraps.

#include "compiler/shape/polynomial.h"

#include <algorithm>
#include <atomic>

#include "compiler/shape/interval.h"
#include "runtime/error.h"

namespace relay::compiler {
namespace {

/// No axis is longer than an address space.
constexpr int64_t kLongestAxis = int64_t{1} << 47;
constexpr size_t kMaxTerms = 4096;
constexpr int kMaxPlainAtoms = 1000;

int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

int64_t wrapping_multiply(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

template <typename T>
int three_way(const T& a, const T& b) {
  return static_cast<int>(b < a) - static_cast<int>(a < b);
}

int compare_factors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return three_way(a.factors.size(), b.factors.size());
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (const int order = compare(*a.factors[i], *b.factors[i])) return order;
  }
  return 0;
}

void sort_factors(std::vector<AtomRef>& factors) {
  if (factors.size() < 2) return;
  std::sort(factors.begin(), factors.end(),
            [](const AtomRef& a, const AtomRef& b) { return compare(*a, *b) < 0; });
  // A condition times itself is itself.
  const auto same_condition = [](const AtomRef& a, const AtomRef& b) {
    return a->bounds.low >= 0 && a->bounds.high <= 1 && a->fingerprint == b->fingerprint;
  };
  factors.erase(std::unique(factors.begin(), factors.end(), same_condition), factors.end());
}

std::shared_ptr<const Polynomial> summarize(std::vector<Term> terms) {
  auto polynomial = std::make_shared<Polynomial>();
  polynomial->bounds = {0, 0};
  std::vector<AtomRef>& symbols = polynomial->symbols;
  for (const Term& term : terms) {
    Interval bounds = {term.coefficient, term.coefficient};
    polynomial->fingerprint.add(static_cast<uint64_t>(term.coefficient));
    for (const AtomRef& factor : term.factors) {
      bounds = bounds * factor->bounds;
      polynomial->fingerprint.add(factor->fingerprint);
      if (factor->kind == AtomKind::Symbol) symbols.push_back(factor);
      int atoms = 1;
      for (const Dim& operand : factor->operands) {
        symbols.insert(symbols.end(), operand.symbols().begin(), operand.symbols().end());
        atoms += written_atoms(operand);
      }
      polynomial->written_atoms = std::min(polynomial->written_atoms + atoms, kMaxPlainAtoms + 1);
    }
    polynomial->bounds = polynomial->bounds + bounds;
  }
  if (symbols.size() > 1) {
    std::sort(symbols.begin(), symbols.end(),
              [](const AtomRef& a, const AtomRef& b) { return a->id < b->id; });
    symbols.erase(std::unique(symbols.begin(), symbols.end()), symbols.end());
  }
  polynomial->terms = std::move(terms);
  return polynomial;
}

Dim make_symbol(std::string name, Interval bounds, std::optional<Dim> extent) {
  static std::atomic<uint64_t> next_id = 1;
  const uint64_t id = next_id++;
  return Dim::from_atom(std::make_shared<const Atom>(
      Atom{AtomKind::Symbol, {}, bounds, Fingerprint().add(id), id, std::move(name), std::move(extent)}));
}

Dim plain_sum(const Dim& a, const Dim& b) {
  if (b.is_constant()) return a.plus_constant(b.constant_term());
  if (a.is_constant()) return b.plus_constant(a.constant_term());
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return Dim::from_terms(wrapping_add(a.constant_term(), b.constant_term()), std::move(terms));
}

const Atom* find_quotient(const Dim& dim, const Atom& remainder) {
  for (const Term& term : dim.terms()) {
    for (const AtomRef& factor : term.factors) {
      if (factor->kind == AtomKind::FloorDiv && factor->operands == remainder.operands) return factor.get();
    }
  }
  return nullptr;
}

/// Turns c * b * (a / b) + c * (a % b) back into c * a, which is what makes a reshape free.
Dim recombine(const Dim& dim) {
  for (const Term& term : dim.terms()) {
    for (const AtomRef& remainder : term.factors) {
      if (remainder->kind != AtomKind::FloorMod) continue;
      const Atom* quotient = find_quotient(dim, *remainder);
      const auto by_remainder = quotient ? split_on(dim, *remainder) : std::nullopt;
      const auto by_quotient = by_remainder ? split_on(by_remainder->rest, *quotient) : std::nullopt;
      if (by_quotient && by_quotient->coefficient == by_remainder->coefficient * remainder->operands[1]) {
        return by_quotient->rest + by_remainder->coefficient * remainder->operands[0];
      }
    }
  }
  return dim;
}

}  // namespace

int compare(const Atom& a, const Atom& b) {
  if (a.fingerprint == b.fingerprint) return 0;
  if (a.kind != b.kind) return three_way(a.kind, b.kind);
  for (size_t i = 0; i < a.operands.size(); ++i) {
    if (const int order = compare(a.operands[i], b.operands[i])) return order;
  }
  return three_way(a.id, b.id);
}

int compare(const Dim& a, const Dim& b) {
  const std::span<const Term> left = a.terms();
  const std::span<const Term> right = b.terms();
  if (left.size() != right.size()) return three_way(right.size(), left.size());
  for (size_t i = 0; i < left.size(); ++i) {
    if (const int order = compare_factors(left[i], right[i])) return order;
    if (const int order = three_way(left[i].coefficient, right[i].coefficient)) return order;
  }
  return three_way(a.constant_term(), b.constant_term());
}

Dim make_atom(AtomKind kind, std::vector<Dim> operands) {
  const Interval bounds = bounds_of(kind, operands);
  if (bounds.low == bounds.high) return bounds.low;
  Fingerprint fingerprint{static_cast<uint64_t>(kind), 1};
  for (const Dim& operand : operands) fingerprint.add(operand.fingerprint());
  return Dim::from_atom(std::make_shared<const Atom>(Atom{kind, std::move(operands), bounds, fingerprint}));
}

std::optional<LinearForm> split_on(const Dim& dim, const Atom& atom) {
  int64_t constant = 0;
  std::vector<Term> with;
  std::vector<Term> without;
  for (Term term : dim.terms()) {
    const size_t count =
        std::erase_if(term.factors, [&](const AtomRef& f) { return f->fingerprint == atom.fingerprint; });
    if (count > 1) return std::nullopt;
    if (term.factors.empty()) {
      constant = term.coefficient;
    } else {
      (count == 1 ? with : without).push_back(std::move(term));
    }
  }
  return LinearForm{Dim::from_terms(constant, std::move(with)),
                    Dim::from_terms(dim.constant_term(), std::move(without))};
}

Dim Dim::size(std::string name) { return make_symbol(std::move(name), {0, kLongestAxis}, std::nullopt); }

Dim Dim::integer(std::string name) { return make_symbol(std::move(name), kAnyInteger, std::nullopt); }

Dim Dim::index(const Dim& extent, std::string name) {
  const int64_t most = extent.bounds().high;
  return make_symbol(std::move(name), {0, most == INT64_MAX ? most : std::max<int64_t>(most, 1) - 1}, extent);
}

Dim Dim::any() {
  static const Dim unknown = make_atom(AtomKind::Any, {});
  return unknown;
}

const Atom* Dim::atom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms()[0];
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

bool Dim::is_any() const { return atom() != nullptr && atom()->kind == AtomKind::Any; }

bool Dim::is_symbol() const { return atom() != nullptr && atom()->kind == AtomKind::Symbol; }

std::optional<int64_t> Dim::constant() const {
  return is_constant() ? std::optional(constant_) : std::nullopt;
}

const Dim& Dim::extent() const {
  const Atom* symbol = atom();
  if (symbol == nullptr || !symbol->extent) internal_error("only an index symbol has an extent");
  return *symbol->extent;
}

std::span<const Term> Dim::terms() const {
  return polynomial_ ? polynomial_->terms : std::span<const Term>();
}

std::span<const AtomRef> Dim::symbols() const {
  return polynomial_ ? polynomial_->symbols : std::span<const AtomRef>();
}

int written_atoms(const Dim& dim) { return dim.polynomial_ ? dim.polynomial_->written_atoms : 0; }

bool Dim::is_intricate() const { return written_atoms(*this) > kMaxPlainAtoms; }

Interval Dim::bounds() const {
  const Interval constant = {constant_, constant_};
  return polynomial_ ? polynomial_->bounds + constant : constant;
}

Fingerprint Dim::fingerprint() const {
  Fingerprint result = polynomial_ ? polynomial_->fingerprint : Fingerprint{};
  result.low += static_cast<uint64_t>(constant_);
  return result;
}

bool Dim::operator==(const Dim& other) const {
  if (constant_ != other.constant_) return false;
  if (!polynomial_ || !other.polynomial_) return polynomial_ == other.polynomial_;
  return polynomial_->fingerprint == other.polynomial_->fingerprint;
}

Dim Dim::plus_constant(int64_t addend) const {
  Dim result = *this;
  result.constant_ = wrapping_add(constant_, addend);
  return result;
}

Dim Dim::from_terms(int64_t constant, std::vector<Term> terms) {
  for (Term& term : terms) sort_factors(term.factors);
  std::sort(terms.begin(), terms.end(),
            [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = wrapping_add(constant, term.coefficient);
    } else if (!merged.empty() && compare_factors(merged.back(), term) == 0) {
      merged.back().coefficient = wrapping_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  Dim result = constant;
  if (!merged.empty()) result.polynomial_ = summarize(std::move(merged));
  return result;
}

Dim Dim::from_atom(AtomRef atom) {
  Dim result;
  result.polynomial_ = summarize({Term{1, {std::move(atom)}}});
  return result;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() || b.is_constant()) return plain_sum(a, b);
  return recombine(plain_sum(a, b));
}

Dim operator-(const Dim& a) { return a * -1; }

Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

Dim operator*(const Dim& a, const Dim& b) {
  const int64_t constant = wrapping_multiply(a.constant_term(), b.constant_term());
  if (a.is_constant() && b.is_constant()) return constant;
  if (a == 1) return b;
  if (b == 1) return a;
  if (a.terms().size() * b.terms().size() > kMaxTerms) {
    fail("a symbolic size has more than {} terms", kMaxTerms);
  }
  std::vector<Term> terms;
  const auto add_scaled = [&](const Dim& dim, int64_t scale) {
    if (scale == 0) return;
    for (const Term& term : dim.terms())
      terms.push_back({wrapping_multiply(term.coefficient, scale), term.factors});
  };
  add_scaled(a, b.constant_term());
  add_scaled(b, a.constant_term());
  for (const Term& left : a.terms()) {
    for (const Term& right : b.terms()) {
      Term term = {wrapping_multiply(left.coefficient, right.coefficient), left.factors};
      term.factors.insert(term.factors.end(), right.factors.begin(), right.factors.end());
      terms.push_back(std::move(term));
    }
  }
  return Dim::from_terms(constant, std::move(terms));
}

}  // namespace relay::compiler
