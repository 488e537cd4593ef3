#pragma once

// The loop nest of the products and convolutions that a matrix unit multiplies.

#include "compiler/llvm/contraction/output.h"
#include "compiler/schedule/product_shape.h"

namespace relay::compiler::codegen {

void emit_unit_product(Scope& scope, const ProductSchedule& schedule, const ProductShape& shape,
                       const Output& output);

}  // namespace relay::compiler::codegen
