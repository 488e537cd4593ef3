#pragma once

// The sliding window that convolution and pooling nodes describe.

#include "compiler/onnx/converter.h"

namespace relay::compiler::onnx {

/// The lengths of the axes after batch and channels. Throws an Error if there are none.
Shape spatial_shape(Var x);

/// The window's lengths, which are those of a convolution's weights. A `kernel_shape` must agree.
Shape kernel_of(const NodeCall& call, Var weights);

/// The node's strides, dilations and `pads`.
core::Window explicit_window(const NodeCall& call, size_t axes);
/// The same, with `auto_pad` worked out.
core::Window window_over(const NodeCall& call, const Shape& input, const Shape& kernel);
/// The length that a dilated kernel covers.
Dim span_of(const core::Window& window, const Shape& kernel, size_t axis);

}  // namespace relay::compiler::onnx
