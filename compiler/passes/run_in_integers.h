#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Turns each product or convolution of dequantised bytes into an exact sum of integers, keeps tensors as
/// levels where only their elements are moved, and folds the division of a `quantize` into the scales before
/// it. If `wants_unsigned`, int8 activations are stored as uint8, which is all that x86's vector instructions
/// can multiply by int8 weights.
/// Runs before constant folding, which would turn small weights into floats.
void run_in_integers(Module& module, bool wants_unsigned);

}  // namespace relay::compiler
