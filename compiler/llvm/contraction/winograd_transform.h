#pragma once

// Winograd's three transforms along one axis; see compiler/schedule/winograd.h. `square` is an output
// square's side.

#include <vector>

#include "compiler/llvm/builder/value.h"

namespace relay::compiler::codegen {

/// `square` + 2 inputs become as many points.
std::vector<Value> transform_inputs(int square, std::span<const Value> inputs);
/// 3 weights become `square` + 2 points.
std::vector<Value> transform_weights(int square, std::span<const Value> weights);
/// `square` + 2 products become `square` outputs.
std::vector<Value> transform_products(int square, std::span<const Value> products);

}  // namespace relay::compiler::codegen
