// Bytes with Arm's dot products: `sdot` and `udot` add to each lane four products of bytes of one sign.

#include <array>

#include "compiler/llvm/contraction/tile.h"
#include "compiler/schedule/catalog.h"

namespace relay::compiler::codegen {
namespace {

Value add_dot_product(Value left, Value right, Value sum) {
  return intrinsic_of_operand(is_signed(left.dtype()) ? "llvm.aarch64.neon.sdot" : "llvm.aarch64.neon.udot",
                              std::array{sum, right, left});
}

MicroKernel of_like_bytes(std::string_view name, DType type) {
  return {.name = name,
          .left = type,
          .right = type,
          .accumulator = DType::Int32,
          .step_depth = 4,
          .spare_registers = 4,
          .cycles = 0.5,
          .emit = [](const TileRun& run) { run.add_outer_products(add_dot_product); }};
}

/// Levels of 4 bits are the same as signed bytes.
Value multiply_block_by_dots(std::span<const Value> levels, std::span<const Value> row, Value sums) {
  for (size_t i = 0; i < levels.size(); ++i)
    sums = add_dot_product(row[i], bitcast(DType::Int8, levels[i]), sums);
  return sums;
}

}  // namespace

void add_arm_dot_products(Catalog& catalog) {
  if (!catalog.target.has("dotprod") || catalog.target.lanes != 4) return;
  catalog.block_kernels.push_back({"sdot-blocks", 4, multiply_block_by_dots});
  catalog.micro_kernels.insert(catalog.micro_kernels.end(),
                               {of_like_bytes("sdot", DType::Int8), of_like_bytes("udot", DType::UInt8)});
}

}  // namespace relay::compiler::codegen
