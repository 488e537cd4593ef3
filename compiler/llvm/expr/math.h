#pragma once

#include "compiler/llvm/builder/value.h"
#include "compiler/tir/expr.h"

namespace relay::compiler::codegen {

/// A float operation from Floor to Atanh, on float32 or float64. The common ones are inline vector code for
/// float32, good to a few units in the last place; the rest call libm for each lane.
Value float_function(ExprKind kind, Value x);
Value power(Value base, Value exponent);

/// exp for float32 that is at most 0 or NaN, as softmax has it. It is cheaper than the general one, and gives
/// 0 below -87.7.
Value exp_of_nonpositive(Value x);

}  // namespace relay::compiler::codegen
