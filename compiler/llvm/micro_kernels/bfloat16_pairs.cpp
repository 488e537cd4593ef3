// bfloat16 with AVX-512: `vdpbf16ps` adds to each lane the products of two elements of a row and two of a
// column.

#include <array>

#include "compiler/llvm/contraction/tile.h"
#include "compiler/schedule/catalog.h"

namespace relay::compiler::codegen {
namespace {

Value add_bfloat16_pair(Value left, Value right, Value sum) {
  return intrinsic("llvm.x86.avx512bf16.dpbf16ps.512", DType::Float32, sum.lanes(),
                   std::array{sum, left, right});
}

}  // namespace

void add_bfloat16_pairs(Catalog& catalog) {
  const Target& target = catalog.target;
  if (!target.has("avx512bf16") || target.lanes != 16) return;
  catalog.micro_kernels.push_back({
      .name = "bf16-pairs",
      .left = DType::BFloat16,
      .right = DType::BFloat16,
      .accumulator = DType::Float32,
      .rounds = true,
      .step_depth = 2,
      // It is as fast as a multiply-add on Zen 4 and 5, and takes four times as long on CPUs with AMX.
      .cycles = target.has("amx-bf16") ? 2 : 0.5,
      .unrolls = true,
      .prefetch_streams = 4,
      .emit = [](const TileRun& run) { run.add_outer_products(add_bfloat16_pair); },
  });
}

}  // namespace relay::compiler::codegen
