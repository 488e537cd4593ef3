#pragma once

// The loop nest of the products and convolutions that a matrix unit multiplies.

#include "compiler/llvm/contraction/output.h"
#include "compiler/schedule/product_shape.h"

namespace relay::compiler::codegen {

/// `emit_on_vectors` is for the calls that have too few rows for the unit, if the schedule expects any.
void emit_unit_product(Scope& scope, const ProductSchedule& schedule, const ProductShape& shape,
                       const Output& output,
                       const std::function<void(Scope&, const ProductSchedule&)>& emit_on_vectors);

}  // namespace relay::compiler::codegen
