#pragma once

#include "compiler/llvm/builder/value.h"

namespace relay::compiler::codegen {

/// Rounds float32 to the nearest bfloat16, with one instruction where the target has it. That one flushes
/// subnormals, as every instruction that multiplies bfloat16 does.
Value round_to_bfloat16(Value floats);

}  // namespace relay::compiler::codegen
