#pragma once

// One generator for each kind of kernel body. `scope` is the outermost, with the sizes bound.

#include "compiler/llvm/expr/scope.h"

namespace relay::compiler::codegen {

void generate(Scope& scope, const LoopNest& nest);
void generate(Scope& scope, const MapKernel& map);
void generate(Scope& scope, const ConcatKernel& concat);
void generate(Scope& scope, const ColumnsKernel& table);
void generate(Scope& scope, const MatMulKernel& matmul);
void generate(Scope& scope, const ConvolutionKernel& convolution);
void generate(Scope& scope, const AttentionKernel& attention);
void generate(Scope& scope, const ChainKernel& chain);

}  // namespace relay::compiler::codegen
