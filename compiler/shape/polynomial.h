#pragma once

// The inside of Dim, for the files that simplify it.

#include "compiler/shape/dim.h"

namespace relay::compiler {

struct Polynomial {
  std::vector<Term> terms;
  /// Every symbol below, in order of id.
  std::vector<AtomRef> symbols;
  Interval bounds;
  Fingerprint fingerprint;
  /// How many atoms it would take to write out. The count stops once it is intricate.
  int written_atoms = 0;
};

int written_atoms(const Dim& dim);

/// A total order that depends only on the order in which symbols were made: negative, 0 or positive.
int compare(const Atom& a, const Atom& b);
int compare(const Dim& a, const Dim& b);

/// The atom as it stands, with no simplification but to a constant where its bounds meet.
Dim make_atom(AtomKind kind, std::vector<Dim> operands);

/// Writes `dim` as `coefficient` * atom + `rest`, if the atom is a factor of no term twice.
struct LinearForm {
  Dim coefficient;
  Dim rest;
};
std::optional<LinearForm> split_on(const Dim& dim, const Atom& atom);

/// Whether a >= b can be shown, from bounds and from the extents of index symbols.
bool prove_at_least(const Dim& a, const Dim& b);

}  // namespace relay::compiler
