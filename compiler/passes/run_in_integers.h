#pragma once

#include <optional>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Turns each product or convolution of dequantised bytes into an exact sum of integers, keeps tensors as
/// levels where only their elements are moved, and folds the division of a `quantize` into the scales before
/// it. `activations` is int8 or uint8: the type that the target multiplies by int8 weights fastest, if any.
/// Runs before constant folding, which would turn small weights into floats.
void run_in_integers(Module& module, std::optional<DType> activations);

}  // namespace relay::compiler
