#pragma once

// The loop nest of a product that rounds its rows to int8 in blocks, and multiplies the weights' levels.

#include "compiler/llvm/contraction/output.h"
#include "compiler/schedule/product_shape.h"

namespace relay::compiler::codegen {

void emit_block_product(Scope& scope, const ProductSchedule& schedule, const ProductShape& shape,
                        const StridedMatrix& left, const Output& output);

}  // namespace relay::compiler::codegen
