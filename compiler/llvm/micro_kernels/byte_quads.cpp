// uint8 by int8 with AVX2 or AVX-512: a lane multiplies four bytes of a row by four of a column.
//
// `vpmaddubsw` saturates the sum of each two products at 16 bits, so this serves only weights that are too
// small to get there. Models that were quantised with a reduced range have such weights.

#include <array>

#include "compiler/llvm/contraction/tile.h"
#include "compiler/llvm/micro_kernels/int16_pairs.h"
#include "compiler/schedule/catalog.h"

namespace relay::compiler::codegen {
namespace {

/// Null if the target's vectors have none.
const char* byte_instruction(const Target& target) {
  if (target.lanes == 16 && target.has("avx512bw")) return "llvm.x86.avx512.pmaddubs.w.512";
  return target.lanes == 8 && target.has("avx2") ? "llvm.x86.avx2.pmadd.ub.sw" : nullptr;
}

Value multiply_byte_pairs(Value left, Value right) {
  return intrinsic(byte_instruction(current_target()), DType::Int16, left.lanes() / 2,
                   std::array{left, right});
}

Value add_neighbours(Value sum, Value pairs) {
  return sum + multiply_pairs(pairs, Value::integer(DType::Int16, 1, pairs.lanes()));
}

Value add_quad_products(Value left, Value right, Value sum) {
  return add_neighbours(sum, multiply_byte_pairs(left, right));
}

/// Sixteen products of a 4-bit level and an int8 fit 16 bits, so a block is widened once.
Value multiply_block_of_nibbles(std::span<const Value> levels, std::span<const Value> row, Value sums) {
  Value pairs = multiply_byte_pairs(levels[0], row[0]);
  for (size_t i = 1; i < levels.size(); ++i) pairs = pairs + multiply_byte_pairs(levels[i], row[i]);
  return add_neighbours(sums, pairs);
}

}  // namespace

void add_byte_quads(Catalog& catalog) {
  if (byte_instruction(catalog.target) == nullptr) return;
  catalog.block_kernels.push_back({"nibble-blocks", 4, multiply_block_of_nibbles});
  catalog.micro_kernels.push_back({
      .name = "byte-quads",
      .left = DType::UInt8,
      .right = DType::Int8,
      .accumulator = DType::Int32,
      .weight_limit = INT16_MAX / (2 * UINT8_MAX),
      .step_depth = 4,
      .spare_registers = 3,
      .cycles = 1,
      .emit = [](const TileRun& run) { run.add_outer_products(add_quad_products); },
  });
}

}  // namespace relay::compiler::codegen
