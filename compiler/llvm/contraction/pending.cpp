#include "compiler/llvm/generators.h"
#include "runtime/error.h"

namespace relay::compiler::codegen {

void generate(Scope&, const MatMulKernel&) { internal_error("matrix products have no generator"); }
void generate(Scope&, const ConvolutionKernel&) { internal_error("convolutions have no generator"); }
void generate(Scope&, const AttentionKernel&) { internal_error("attention has no generator"); }

}  // namespace relay::compiler::codegen
