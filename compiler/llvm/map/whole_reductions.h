#pragma once

#include "compiler/llvm/expr/scope.h"

namespace relay::compiler::codegen {

/// Computes the reductions in `expr` that depend on no loop and may be long, with threads, and defines them
/// in `scope`. They are cut into pieces by their length alone, so the result is the same on any pool.
void share_whole_reductions(Scope& scope, const Expr& expr);

}  // namespace relay::compiler::codegen
