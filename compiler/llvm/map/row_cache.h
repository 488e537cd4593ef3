#pragma once

#include "compiler/llvm/map/map_loops.h"

namespace relay::compiler::codegen {

/// A costly value that both a row's reductions and its results need, such as softmax's exponential. It is
/// computed once into the output's row, which the results then overwrite.
struct RowCache {
  /// What to store along the map's last loop first.
  Expr cached;
  /// The map's value, reading that back. Its reductions must be hoisted out of the last loop.
  Expr value;
};

std::optional<RowCache> find_row_cache(KernelCode& code, const MapLoops& map);

}  // namespace relay::compiler::codegen
