#pragma once

// What the front ends and the passes share of quantised arithmetic.
//
// Products of integers less their zero points are in int32. The operands reach core.matmul and core.conv as
// bytes, so that 8-bit kernels apply, and the zero points become corrections to the result.

#include "compiler/ir/var.h"

namespace relay::compiler {

/// `left_zero` broadcasts against (..., m, 1), and `right_zero` against (..., 1, n).
Value integer_matmul(Builder& b, Value left, Value left_zero, Value right, Value right_zero);

/// As core::conv; the padding stands for zero. `x_zero` has one element, or one per input channel, and
/// `weight_zero` one, or one per output channel.
Value integer_conv(Builder& b, Value x, Value x_zero, Value weights, Value weight_zero,
                   const core::Window& window, int64_t groups);

/// A tensor in uint8, with one scale and one zero point.
struct DynamicLevels {
  Var levels;
  Var scale;
  Var zero_point;
};

/// ONNX's DynamicQuantizeLinear: the levels span the tensor's own range, widened to include 0.
DynamicLevels quantize_dynamically(Var x);

/// Throws an Error that begins with `what` if `scale` is a constant that holds 0, NaN or an infinity.
void expect_usable_scale(Builder& b, Value scale, std::string_view what, bool may_be_zero = false);

}  // namespace relay::compiler
