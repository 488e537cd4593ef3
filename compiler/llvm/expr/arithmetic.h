#pragma once

// The operations of compiler/tir/expr.h, with exactly its meanings, on every type.

#include "compiler/llvm/builder/value.h"
#include "compiler/tir/expr.h"

namespace relay::compiler::codegen {

Value apply_unary(ExprKind kind, Value x);
Value apply_binary(ExprKind kind, Value a, Value b);

}  // namespace relay::compiler::codegen
