#pragma once

#include <vector>

#include "compiler/schedule/encoding.h"
#include "compiler/schedule/micro_kernel.h"
#include "compiler/schedule/target.h"

namespace relay::compiler {

/// All that the scheduler may choose from on one target. compiler/llvm/catalog.h makes it.
struct Catalog {
  Target target;
  std::vector<MicroKernel> micro_kernels;
  /// The fastest first.
  std::vector<BlockKernel> block_kernels;
  std::vector<Encoding> encodings;
};

}  // namespace relay::compiler
