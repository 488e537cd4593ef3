#pragma once

#include "compiler/llvm/expr/costs.h"

namespace relay::compiler::codegen {

/// A map whose loops, none of length 1, cover the output in row-major order. Its loads take flat offsets.
struct MapLoops {
  std::vector<Dim> loops;
  Expr value;

  /// Where in the output the value goes.
  Dim offset() const;
};

/// The same map with the simplest addresses and the longest inner loops: an axis that the addresses divide
/// is split, and neighbours that they all treat as one are merged, in reductions too.
MapLoops simplify_loops(KernelCode& code, const MapKernel& map);

/// `expr` with one symbol replaced.
Expr replace_symbol(const Expr& expr, const Dim& symbol, const Dim& replacement);

}  // namespace relay::compiler::codegen
