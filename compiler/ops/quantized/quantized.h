#pragma once

// Products of integers less their zero points, in int32. The operands reach core.matmul and core.conv as they
// are, so that 8-bit kernels apply, and the zero points become corrections to the result.

#include "compiler/ir/core.h"

namespace relay::compiler {

/// `left_zero` broadcasts against (..., m, 1), and `right_zero` against (..., 1, n).
Value integer_matmul(Builder& b, Value left, Value left_zero, Value right, Value right_zero);

/// As core::conv; the padding stands for zero. `x_zero` has one element, or one per input channel, and
/// `weight_zero` one, or one per output channel.
Value integer_conv(Builder& b, Value x, Value x_zero, Value weights, Value weight_zero,
                   const core::Window& window, int64_t groups);

}  // namespace relay::compiler
