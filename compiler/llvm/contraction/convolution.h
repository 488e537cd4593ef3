#pragma once

// The methods of convolution other than a plain product.

#include "compiler/llvm/contraction/matrix.h"
#include "compiler/llvm/contraction/output.h"

namespace relay::compiler::codegen {

void emit_depthwise(Scope& scope, const ConvolutionKernel& convolution, const DepthwiseSchedule& schedule);
/// A pointwise convolution with the depthwise one that feeds it.
void emit_separable(Scope& scope, const ConvolutionKernel& pointwise, const ProductSchedule& schedule);
void emit_winograd(Scope& scope, const ConvolutionKernel& convolution, const WinogradSchedule& schedule);

}  // namespace relay::compiler::codegen
