// Bytes with VNNI: `vpdpbusd` adds to each lane four products of an unsigned byte and a signed one. It widens
// them first, so it is exact for all values.

#include "compiler/llvm/micro_kernels/vnni_bytes.h"

#include <array>

#include "compiler/llvm/contraction/tile.h"
#include "compiler/schedule/catalog.h"

namespace relay::compiler::codegen {
namespace {

/// Null if the target's vectors have none.
const char* vnni_instruction(const Target& target) {
  if (target.lanes == 16 && target.has("avx512vnni")) return "llvm.x86.avx512.vpdpbusd.512";
  return target.lanes == 8 && target.has("avxvnni") ? "llvm.x86.avx512.vpdpbusd.256" : nullptr;
}

MicroKernel of_mixed_bytes(std::string_view name, DType left, DType right) {
  return {.name = name,
          .left = left,
          .right = right,
          .accumulator = DType::Int32,
          .step_depth = 4,
          .cycles = 0.5,
          .prefetch_streams = 2,
          .emit = [](const TileRun& run) { run.add_outer_products(add_mixed_products); }};
}

Value multiply_block_with_vnni(std::span<const Value> levels, std::span<const Value> row, Value sums) {
  for (size_t i = 0; i < levels.size(); ++i) sums = add_mixed_products(levels[i], row[i], sums);
  return sums;
}

}  // namespace

bool has_vnni(const Target& target) { return vnni_instruction(target) != nullptr; }

Value add_mixed_products(Value left, Value right, Value sum) {
  if (is_signed(left.dtype())) std::swap(left, right);
  return intrinsic(vnni_instruction(current_target()), DType::Int32, sum.lanes(),
                   std::array{sum, bitcast(DType::Int32, left), bitcast(DType::Int32, right)});
}

void add_vnni_bytes(Catalog& catalog) {
  if (!has_vnni(catalog.target)) return;
  catalog.block_kernels.insert(catalog.block_kernels.begin(), {"vnni-blocks", 8, multiply_block_with_vnni});
  catalog.micro_kernels.insert(catalog.micro_kernels.end(),
                               {of_mixed_bytes("vnni-us", DType::UInt8, DType::Int8),
                                of_mixed_bytes("vnni-su", DType::Int8, DType::UInt8)});
}

}  // namespace relay::compiler::codegen
