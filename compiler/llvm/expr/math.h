#pragma once

#include "compiler/llvm/builder/value.h"
#include "compiler/tir/expr.h"

namespace relay::compiler::codegen {

/// Whether the operation calls libm for each lane. The others are inline vector code, good to a few units in
/// the last place.
bool calls_library(ExprKind kind, DType dtype);

/// A float operation from Floor to Atanh, on float32 or float64.
Value float_function(ExprKind kind, Value x);
Value power(Value base, Value exponent);

/// exp for float32 that is at most 0 or NaN, as softmax has it. It is cheaper than the general one, and gives
/// 0 below -88.1.
Value exp_of_nonpositive(Value x);

}  // namespace relay::compiler::codegen
