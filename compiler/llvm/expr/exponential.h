#pragma once

// The exponential, and the functions made of it, for float32 and float64.

#include "compiler/llvm/builder/value.h"

namespace relay::compiler::codegen {

Value inline_exp(Value x);
/// The same, more cheaply, for an `x` that is at most 0 or NaN.
Value inline_exp_up_to_one(Value x);
Value inline_expm1(Value x);
Value inline_sigmoid(Value x);
Value inline_sinh(Value x);
Value inline_cosh(Value x);

}  // namespace relay::compiler::codegen
