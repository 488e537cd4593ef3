#pragma once

#include "compiler/llvm/builder/value.h"
#include "compiler/tir/expr_kind.h"

namespace relay::compiler::codegen {

/// The largest magnitude that `inline_circular` takes.
inline constexpr double kMaxInlineAngle = 1e6;

/// Sin, Cos or Tan of a float32.
Value inline_circular(ExprKind kind, Value x);

// For float32 and float64.
Value inline_asin(Value x);
Value inline_acos(Value x);
Value inline_atan(Value x);

}  // namespace relay::compiler::codegen
