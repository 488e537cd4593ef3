// The operations that make atoms, each with the rules that avoid making one.

#include <algorithm>
#include <numeric>

#include "compiler/shape/interval.h"
#include "compiler/shape/polynomial.h"
#include "runtime/error.h"

namespace relay::compiler {
namespace {

/// dividend = quotient * divisor + remainder
struct Division {
  Dim quotient;
  Dim remainder;
};

/// The terms of `dim` that `divisor` divides, each divided.
Dim divisible_part(const Dim& dim, const Term& divisor) {
  std::vector<Term> quotient;
  for (Term term : dim.terms()) {
    bool divides = floor_remainder(term.coefficient, divisor.coefficient) == 0;
    for (size_t i = 0; divides && i < divisor.factors.size(); ++i) {
      const auto found = std::ranges::find(term.factors, divisor.factors[i]->fingerprint, &Atom::fingerprint);
      divides = found != term.factors.end();
      if (divides) term.factors.erase(found);
    }
    term.coefficient = floor_quotient(term.coefficient, divisor.coefficient);
    if (divides) quotient.push_back(std::move(term));
  }
  return Dim::from_terms(0, std::move(quotient));
}

bool within(const Dim& value, const Dim& limit) {
  return prove_at_least(value, 0) && prove_at_least(limit, value + 1);
}

Division opaque_division(const Dim& a, const Dim& b) {
  return {make_atom(AtomKind::FloorDiv, {a, b}), make_atom(AtomKind::FloorMod, {a, b})};
}

Division divide_by_positive(const Dim& a, int64_t b) {
  Dim quotient = divisible_part(a, {b, {}}) + floor_quotient(a.constant_term(), b);
  const Dim rest = a - quotient * b;
  const Interval bounds = rest.bounds();
  if (const int64_t least = floor_quotient(bounds.low, b); least == floor_quotient(bounds.high, b)) {
    return {quotient + least, rest - Dim(least) * b};
  }
  // (g * x + y) / (g * c) is x / c where 0 <= y < g.
  for (const Term& term : rest.terms()) {
    const int64_t common = std::gcd(floor_remainder(term.coefficient, b), b);
    if (common == 1 || common == b) continue;
    const Dim coarse = divisible_part(rest, {common, {}}) + rest.constant_term() / common;
    const Dim fine = rest - coarse * common;
    if (!within(fine, common)) continue;
    const Division inner = divide_by_positive(coarse, b / common);
    return {quotient + inner.quotient, inner.remainder * common + fine};
  }
  const Division inner = opaque_division(rest, b);
  return {quotient + inner.quotient, inner.remainder};
}

/// Where the divisor may be 0 at run time, an exact quotient is kept all the same: reshaping (0, 8) to
/// (0, -1) then gives (0, 8).
Division divide(const Dim& a, const Dim& b) {
  if (const auto divisor = b.constant()) {
    if (const auto dividend = a.constant()) {
      return {floor_quotient(*dividend, *divisor), floor_remainder(*dividend, *divisor)};
    }
    if (*divisor == 0) return {0, a};
    return *divisor > 0 ? divide_by_positive(a, *divisor) : opaque_division(a, b);
  }
  const Dim quotient = divisible_part(a, b.terms().back());
  const Dim rest = a - quotient * b;
  if (rest == 0 || within(rest, b)) return {quotient, rest};
  if (quotient != 0 && within(a, b)) return {0, a};
  return opaque_division(a, b);
}

Dim commutative_atom(AtomKind kind, const Dim& a, const Dim& b) {
  return compare(a, b) <= 0 ? make_atom(kind, {a, b}) : make_atom(kind, {b, a});
}

bool is_condition(const Dim& dim) { return dim.bounds().low >= 0 && dim.bounds().high <= 1; }

Dim as_condition(const Dim& dim) { return is_condition(dim) ? dim : 1 - equal(dim, 0); }

/// Whether `whole` is known to be 1 only if `part` is.
bool absorbs(const Dim& whole, const Dim& part) {
  if (whole == part) return true;
  if (whole.is_symbol()) return depends_on(part, whole) && substitute(part, whole, 1) == 1;
  const Atom* atom = whole.atom();
  return atom != nullptr && atom->kind == AtomKind::Broadcast &&
         (absorbs(atom->operands[0], part) || absorbs(atom->operands[1], part));
}

}  // namespace

Dim floor_div(const Dim& a, const Dim& b) { return b == 1 ? a : divide(a, b).quotient; }

Dim floor_mod(const Dim& a, const Dim& b) { return b == 1 ? 0 : divide(a, b).remainder; }

Dim ceil_div(const Dim& a, const Dim& b) {
  return b.bounds().low > 0 ? floor_div(a + b - 1, b) : -floor_div(-a, b);
}

Dim min(const Dim& a, const Dim& b) {
  if (prove_at_least(b, a)) return a;
  return prove_at_least(a, b) ? b : commutative_atom(AtomKind::Min, a, b);
}

Dim max(const Dim& a, const Dim& b) {
  if (prove_at_least(a, b)) return a;
  return prove_at_least(b, a) ? b : commutative_atom(AtomKind::Max, a, b);
}

Dim clamp(const Dim& value, const Dim& low, const Dim& high) { return min(max(value, low), high); }

Dim select(const Dim& condition, const Dim& then, const Dim& otherwise) {
  const Dim test = as_condition(condition);
  if (test.is_constant()) return test == 1 ? then : otherwise;
  if (then == otherwise) return then;
  if (then == 1 && otherwise == 0) return test;
  if (then == 0 && otherwise == 1) return !test;
  const Dim opposite = !test;
  if (opposite.atom() != nullptr) return select(opposite, otherwise, then);
  // Where x equals c, "c or else x" is x: reshape's rule for 0 and -1 leaves these behind.
  if (const Atom* atom = test.atom(); atom != nullptr && atom->kind == AtomKind::Equal) {
    const Dim& x = atom->operands[0];
    const Dim& c = atom->operands[1];
    if (x.is_symbol() && substitute(then, x, c) == substitute(otherwise, x, c)) return otherwise;
  }
  return make_atom(AtomKind::Select, {test, then, otherwise});
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == 1) return b;
  if (b == 1 || a.is_constant() || absorbs(a, b)) return a;
  if (b.is_constant() || absorbs(b, a)) return b;
  if (equal(a, 1) == 0) return a;
  return equal(b, 1) == 0 ? b : commutative_atom(AtomKind::Broadcast, a, b);
}

Dim equal(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a == b;
  Dim difference = a - b;
  if (difference.is_constant()) return difference == 0;
  if (difference.terms()[0].coefficient < 0) difference = -difference;
  const Dim value = -Dim(difference.constant_term());
  const Dim rest = difference + value;
  if (is_condition(rest) && is_condition(value)) return value == 1 ? rest : 1 - rest;
  if (provably(a < b) || provably(b < a)) return 0;
  return make_atom(AtomKind::Equal, {rest, value});
}

Dim operator<(const Dim& a, const Dim& b) {
  if (prove_at_least(a, b)) return 0;
  if (a.bounds().high < b.bounds().low) return 1;
  if (a.bounds().high < INT64_MAX || a.bounds().low > INT64_MIN) {
    if (prove_at_least(b, a + 1)) return 1;
  }
  return make_atom(AtomKind::Less, {a, b});
}

Dim operator<=(const Dim& a, const Dim& b) { return !(b < a); }

Dim operator>(const Dim& a, const Dim& b) { return b < a; }

Dim operator>=(const Dim& a, const Dim& b) { return !(a < b); }

Dim operator!(const Dim& a) { return 1 - as_condition(a); }

Dim operator&&(const Dim& a, const Dim& b) { return min(as_condition(a), as_condition(b)); }

Dim operator||(const Dim& a, const Dim& b) { return max(as_condition(a), as_condition(b)); }

Dim apply(AtomKind kind, std::span<const Dim> operands) {
  switch (kind) {
    case AtomKind::FloorDiv: return floor_div(operands[0], operands[1]);
    case AtomKind::FloorMod: return floor_mod(operands[0], operands[1]);
    case AtomKind::Min: return min(operands[0], operands[1]);
    case AtomKind::Max: return max(operands[0], operands[1]);
    case AtomKind::Less: return operands[0] < operands[1];
    case AtomKind::Equal: return equal(operands[0], operands[1]);
    case AtomKind::Select: return select(operands[0], operands[1], operands[2]);
    case AtomKind::Broadcast: return broadcast(operands[0], operands[1]);
    default: internal_error("a symbol is no operation");
  }
}

}  // namespace relay::compiler
