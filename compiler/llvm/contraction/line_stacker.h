#pragma once

// x86 adds several products to a lane at once: four of bytes with VNNI, or else two of int16. A depthwise
// convolution has only one input channel for each lane, so it takes them from a *stack*: that many lines of
// its window, side by side in the lane. Stacks of inputs and of weights are held as int32.

#include <span>

#include "compiler/llvm/expr/scope.h"

namespace relay::compiler::codegen {

class LineStacker {
 public:
  /// Whether the kernel is a depthwise convolution of uint8 images with a small window, for AVX2 or AVX-512.
  static bool suits(const KernelCode& code, const ConvolutionKernel& convolution);

  /// Fills the kernel's scratch memory. `given` is the weights, as (line, tap, channel). A tile reads
  /// `columns` columns of the input.
  LineStacker(const ConvolutionKernel& convolution, Pointer given, int64_t columns);

  /// The lines in a stack.
  int height() const { return height_; }
  /// As (stack, tap, channel). Those of lines past the window's last are 0.
  Pointer weights() const { return weights_; }
  /// Read in place of a line that lies outside the input.
  Pointer padding() const { return padding_; }

  /// A vector of channels from each of up to `height` lines of the input.
  Value stack(std::span<const Pointer> lines, Value mask) const;
  Value filled_with(int64_t level) const;
  Value add_products(Value inputs, Value weights, Value sums) const;

 private:
  int line_bits() const { return 32 / height_; }

  int lanes_;
  int height_;
  Pointer weights_;
  Pointer padding_;
};

}  // namespace relay::compiler::codegen
