#pragma once

#include "compiler/llvm/builder/value.h"

namespace relay::compiler::codegen {

bool has_vnni(const Target& target);

/// Adds to each lane of `sum` four products of an unsigned byte and a signed one. The target has VNNI.
Value add_mixed_products(Value left, Value right, Value sum);

}  // namespace relay::compiler::codegen
