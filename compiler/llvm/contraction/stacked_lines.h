#pragma once

// VNNI adds four products to a lane at once. A depthwise convolution has only one input channel for each
// lane, so it takes the four from a *stack*: up to four lines of its window, one in each byte of the lane.

#include <span>

#include "compiler/llvm/expr/scope.h"

namespace relay::compiler::codegen {

inline constexpr int kLinesInStack = 4;

/// Whether the kernel is a depthwise convolution of uint8 images with int8 weights, on a target with VNNI.
bool can_stack_lines(const KernelCode& code, const ConvolutionKernel& convolution);

/// A vector of channels from each line, as four bytes to a lane. The bytes of lines that are not given are 0.
Value stack_lines(std::span<const Pointer> lines, Value mask);

/// What a kernel prepares in its scratch memory before it stacks lines.
struct StackedWeights {
  /// `given` is int8, as (line, tap, channel). A tile reads `columns` columns of the input.
  StackedWeights(const ConvolutionKernel& convolution, Pointer given, int64_t columns);

  /// int32, as (stack, tap, channel).
  Pointer weights;
  /// Read in place of a line that lies outside the input.
  Pointer padding;
};

}  // namespace relay::compiler::codegen
