#pragma once

#include "compiler/llvm/expr/scope.h"
#include "compiler/llvm/map/map_loops.h"

namespace relay::compiler::codegen {

inline constexpr int kCacheLineBytes = 64;

/// Whether rows along `inner` are so short, and so close, that a few shuffles lay out a vector of them.
bool can_interleave(const Dim& offset, const Dim& lane_loop, const Dim& inner);

/// Emits the map's innermost loop in a scope whose lanes run along another axis. Each lane makes a row of the
/// output, and the first `rows` lanes are on.
void emit_transposed_rows(Scope& scope, const MapLoops& map, Value rows);

}  // namespace relay::compiler::codegen
