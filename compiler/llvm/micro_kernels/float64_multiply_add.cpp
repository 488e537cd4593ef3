// float64, as float32 is done. A vector of columns takes two registers.

#include "compiler/llvm/contraction/tile.h"
#include "compiler/schedule/catalog.h"

namespace relay::compiler::codegen {

void add_float64_multiply_add(Catalog& catalog) {
  catalog.micro_kernels.push_back({
      .name = "float64",
      .left = DType::Float64,
      .right = DType::Float64,
      .accumulator = DType::Float64,
      .spare_registers = catalog.target.has_fma() ? 1 : 2,
      .cycles = 1,
      .unrolls = true,
      .prefetch_streams = 4,
      .emit = [](const TileRun& run) { run.add_outer_products(multiply_add); },
  });
}

}  // namespace relay::compiler::codegen
