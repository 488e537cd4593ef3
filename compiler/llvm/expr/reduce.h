#pragma once

#include "compiler/llvm/expr/scope.h"

namespace relay::compiler::codegen {

/// Emits the loops of a Reduce: with the scope's lanes side by side, or with vectors along its own axis.
/// float16 and bfloat16 accumulate in float32.
Value emit_reduce(Scope& scope, const Expr& reduce);

/// One step of a reduction.
Value combine(Reduction reduction, Value total, Value next);

}  // namespace relay::compiler::codegen
