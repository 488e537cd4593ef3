#pragma once

// Logarithms, and the functions made of them, for float32 and float64.

#include "compiler/llvm/builder/value.h"

namespace relay::compiler::codegen {

Value inline_log(Value x);
Value inline_log2(Value x);
Value inline_log10(Value x);
Value inline_log1p(Value x);
Value inline_asinh(Value x);
Value inline_acosh(Value x);
Value inline_atanh(Value x);
/// For float32 only.
Value inline_power(Value x, Value y);

}  // namespace relay::compiler::codegen
