#pragma once

#include "compiler/llvm/builder/value.h"

namespace relay::compiler::codegen {

/// Each lane is the sum of two neighbouring products of int16, as int32.
Value multiply_pairs(Value a, Value b);

}  // namespace relay::compiler::codegen
