#pragma once

// The comparisons by which padding, concatenation and windows test a loop's index.

#include "compiler/llvm/expr/dependencies.h"

namespace relay::compiler::codegen {

/// A Less atom whose sides drift apart by a constant with each turn of a loop.
struct Comparison {
  const Atom* atom;
  /// It holds where this is positive.
  Dim gap;
  int64_t stride;
};

/// The distinct ones in `expr`, which owns their atoms. Those in a Reduce count only if `in_reductions`.
std::vector<Comparison> comparisons_along(Dependencies& dependencies, const Expr& expr, const Dim& loop,
                                          bool in_reductions);

/// The outcomes of some comparisons, by the fingerprints of their atoms.
using Outcomes = std::unordered_map<Fingerprint, bool, Fingerprint::Hash>;

/// `expr` where the comparisons along `loop` have these outcomes.
Expr with_outcomes(Dependencies& dependencies, const Expr& expr, const Dim& loop, const Outcomes& outcomes);

}  // namespace relay::compiler::codegen
