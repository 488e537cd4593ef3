// Any integers of up to 16 bits, on any CPU: a lane multiplies two int16 of a row by two of a column.

#include "compiler/llvm/micro_kernels/int16_pairs.h"

#include <array>

#include "compiler/llvm/contraction/tile.h"
#include "compiler/schedule/catalog.h"

namespace relay::compiler::codegen {
namespace {

/// Null if the target's vectors have none.
const char* pair_instruction(const Target& target) {
  if (target.lanes == 16 && target.has("avx512bw")) return "llvm.x86.avx512.pmaddw.d.512";
  if (target.lanes == 8 && target.has("avx2")) return "llvm.x86.avx2.pmadd.wd";
  return target.lanes == 4 && target.architecture == "x86-64" ? "llvm.x86.sse2.pmadd.wd" : nullptr;
}

Value add_pair_products(Value left, Value right, Value sum) { return sum + multiply_pairs(left, right); }

}  // namespace

Value multiply_pairs(Value a, Value b) {
  const int lanes = a.lanes() / 2;
  if (const char* instruction = pair_instruction(current_target()))
    return intrinsic(instruction, DType::Int32, lanes, std::array{a, b});
  const Value products = cast(DType::Int32, a) * cast(DType::Int32, b);
  std::vector<int> even;
  std::vector<int> odd;
  for (int lane = 0; lane < lanes; ++lane) {
    even.push_back(2 * lane);
    odd.push_back(2 * lane + 1);
  }
  return permute(products, products, even) + permute(products, products, odd);
}

void add_int16_pairs(Catalog& catalog) {
  const bool is_x86 = catalog.target.architecture == "x86-64";
  catalog.micro_kernels.push_back({
      .name = "int16-pairs",
      .left = DType::Int16,
      .right = DType::Int16,
      .accumulator = DType::Int32,
      .step_depth = 2,
      // Elsewhere a pair takes two products, which LLVM starts early.
      .spare_registers = is_x86 ? 2 : 10,
      .cycles = is_x86 ? 0.67 : 1.5,
      .emit = [](const TileRun& run) { run.add_outer_products(add_pair_products); },
  });
}

}  // namespace relay::compiler::codegen
