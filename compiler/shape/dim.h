#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/support/fingerprint.h"

namespace relay::compiler {

struct Atom;
struct Polynomial;
using AtomRef = std::shared_ptr<const Atom>;

/// A coefficient times a product of atoms.
struct Term {
  int64_t coefficient;
  std::vector<AtomRef> factors;
};

/// Inclusive bounds. The extreme int64 values mean "unbounded".
struct Interval {
  int64_t low;
  int64_t high;
};

/// A symbolic int64: a size, a loop index, an offset, or a condition (0 or 1). It is kept as a polynomial
/// over atoms in a normal form, so that most equal values are also identical.
class Dim {
 public:
  Dim() = default;
  template <std::integral T>
  Dim(T value) : constant_(static_cast<int64_t>(value)) {}

  /// A new symbol for the length of an axis, which is never negative.
  static Dim size(std::string name = {});
  /// A new symbol for any integer.
  static Dim integer(std::string name = {});
  /// A new symbol that runs from 0 to `extent` - 1.
  static Dim index(const Dim& extent, std::string name = {});
  /// `?` in a type. It takes no part in arithmetic.
  static Dim any();

  bool is_constant() const { return !polynomial_; }
  bool is_any() const;
  bool is_symbol() const;
  std::optional<int64_t> constant() const;
  /// The atom, if this is one alone.
  const Atom* atom() const;
  /// The extent of a symbol made by `index`.
  const Dim& extent() const;

  /// The value is constant_term() plus the sum of terms().
  int64_t constant_term() const { return constant_; }
  std::span<const Term> terms() const;
  /// Every symbol in it, in order of creation.
  std::span<const AtomRef> symbols() const;

  /// Whether it would take over a thousand atoms to write out. Atoms are shared, so each slice in a chain
  /// may double their number; whatever builds sizes from a model's must stop at this.
  bool is_intricate() const;

  Interval bounds() const;
  Fingerprint fingerprint() const;

  /// Whether the two are identical. For the condition that two values are equal, see `equal`.
  bool operator==(const Dim& other) const;

  struct Hash {
    size_t operator()(const Dim& dim) const { return dim.fingerprint().low; }
  };

  /// Brings any sum of terms into the normal form.
  static Dim from_terms(int64_t constant, std::vector<Term> terms);
  static Dim from_atom(AtomRef atom);
  Dim plus_constant(int64_t addend) const;

 private:
  friend int written_atoms(const Dim& dim);

  int64_t constant_ = 0;
  std::shared_ptr<const Polynomial> polynomial_;
};

enum class AtomKind : uint8_t {
  Symbol,
  Any,
  FloorDiv,  // 0 if the divisor is 0
  FloorMod,  // the dividend if the divisor is 0
  Min,
  Max,
  Less,
  Equal,
  Select,     // operands: condition, then, otherwise
  Broadcast,  // the first operand, unless it is 1; then the second
};

struct Atom {
  AtomKind kind;
  std::vector<Dim> operands;
  Interval bounds;
  Fingerprint fingerprint;
  // Symbols only. Ids rise in order of creation; names are for people, and need not be unique.
  uint64_t id = 0;
  std::string name;
  std::optional<Dim> extent;
};

using Shape = std::vector<Dim>;

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
Dim floor_div(const Dim& a, const Dim& b);
Dim floor_mod(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
Dim clamp(const Dim& value, const Dim& low, const Dim& high);
Dim select(const Dim& condition, const Dim& then, const Dim& otherwise);
/// The length of two axes broadcast together, given that they can be.
Dim broadcast(const Dim& a, const Dim& b);

// Conditions. They fold to a constant when they can be proved or refuted.
Dim equal(const Dim& a, const Dim& b);
Dim operator<(const Dim& a, const Dim& b);
Dim operator<=(const Dim& a, const Dim& b);
Dim operator>(const Dim& a, const Dim& b);
Dim operator>=(const Dim& a, const Dim& b);
Dim operator!(const Dim& a);
Dim operator&&(const Dim& a, const Dim& b);
Dim operator||(const Dim& a, const Dim& b);
inline bool provably(const Dim& condition) { return condition == Dim(1); }

/// Applies the operation that `kind` names to the operands, and simplifies.
Dim apply(AtomKind kind, std::span<const Dim> operands);

/// Gives a symbol's replacement, or nothing to keep it.
using SymbolMap = std::function<std::optional<Dim>(const Dim& symbol)>;
Dim substitute(const Dim& dim, const SymbolMap& replacement);
Shape substitute(std::span<const Dim> shape, const SymbolMap& replacement);
Dim substitute(const Dim& dim, const Dim& symbol, const Dim& replacement);

/// Appends the symbols of `dim` that `symbols` lacks, in a fixed order.
void collect_symbols(const Dim& dim, std::vector<Dim>& symbols);
bool depends_on(const Dim& dim, const Dim& symbol);
/// How much `dim` grows when `symbol` grows by 1, if `dim` is affine in it.
std::optional<Dim> stride_of(const Dim& dim, const Dim& symbol);
/// A typical value, for cost models only: unknown sizes count as a middling number.
int64_t estimate(const Dim& dim);

Dim product(std::span<const Dim> shape);
/// The row-major offset of `indices` in `shape`, and back.
Dim linearize(std::span<const Dim> indices, std::span<const Dim> shape);
Shape delinearize(const Dim& offset, std::span<const Dim> shape);
std::optional<std::vector<int64_t>> constant_shape(std::span<const Dim> shape);
Shape to_shape(std::span<const int64_t> sizes);

using SymbolNamer = std::function<std::string(const Dim& symbol)>;
/// Sums and products in infix, `?`, and floor_div, floor_mod, min, max, less, equal, select and broadcast as
/// calls. By default a nameless symbol shows as `?`.
std::string to_string(const Dim& dim, const SymbolNamer& name = {});
/// "(batch, 300)"
std::string to_string(std::span<const Dim> shape, const SymbolNamer& name = {});

}  // namespace relay::compiler
