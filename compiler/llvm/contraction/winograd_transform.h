#pragma once

// Winograd's three transforms along one axis; see compiler/kernels/winograd.h. `tile` is an output tile's
// side.

#include <vector>

#include "compiler/llvm/builder/value.h"

namespace relay::compiler::codegen {

/// `tile` + 2 inputs become as many points.
std::vector<Value> transform_inputs(int tile, std::span<const Value> inputs);
/// 3 weights become `tile` + 2 points.
std::vector<Value> transform_weights(int tile, std::span<const Value> weights);
/// `tile` + 2 products become `tile` outputs.
std::vector<Value> transform_products(int tile, std::span<const Value> products);

}  // namespace relay::compiler::codegen
