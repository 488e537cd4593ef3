// float32: each row's element is repeated in every lane, and multiplied by a vector of columns.

#include "compiler/llvm/contraction/tile.h"
#include "compiler/schedule/catalog.h"

namespace relay::compiler::codegen {

void add_float32_multiply_add(Catalog& catalog) {
  catalog.micro_kernels.push_back({
      .name = "float32",
      .left = DType::Float32,
      .right = DType::Float32,
      .accumulator = DType::Float32,
      // One for the row's element, and one for the product unless it is fused with its sum.
      .spare_registers = catalog.target.has_fma() ? 1 : 2,
      .cycles = 0.5,
      .unrolls = true,
      .prefetch_streams = 4,
      .emit = [](const TileRun& run) { run.add_outer_products(multiply_add); },
  });
}

}  // namespace relay::compiler::codegen
