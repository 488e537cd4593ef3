// float32 on AMX, which multiplies only bfloat16, but sixteen times as fast as the vector units.
//
// A float32 is exactly the sum of three bfloat16, which hold 8 of its 24 bits each. Of the nine products of
// such parts, the three smallest come to at most two units in the last place of the whole product, and
// typically to a quarter of one. The other six are exact, and are summed in float32. The unit rounds its
// running sum less often than a chain of multiply-adds does, so results are closer to the true ones than that
// chain's.
//
// The unit reads and writes subnormals as zero. Both operands are therefore scaled by 2^24 first, which makes
// every part normal, and puts whatever is flushed far below the least float32.

#include <array>

#include "compiler/llvm/micro_kernels/amx.h"

namespace relay::compiler::codegen {
namespace {

constexpr int kBfloat16Parts = 3;
constexpr int64_t kUpperHalf = 0xffff0000;
constexpr double kAboveSubnormals = 0x1p24;

/// The upper halves of two vectors' lanes, side by side.
Value pair_upper_halves(Value first, Value second) {
  return bitcast(DType::UInt32, first) >> 16 | (bitcast(DType::UInt32, second) & kUpperHalf);
}

/// Cutting is cheaper than rounding. One part is rounded, so that the dropped products have either sign.
template <bool kRounds>
std::vector<Value> bfloat16_parts(Value first, Value second) {
  std::array rests = {first * kAboveSubnormals, second * kAboveSubnormals};
  std::vector<Value> lines;
  for (int part = 1; part < kBfloat16Parts; ++part) {
    std::array<Value, 2> leading;
    for (const int i : {0, 1}) {
      const Value bits = bitcast(DType::UInt32, rests[i]);
      leading[i] = bitcast(DType::Float32, (kRounds && part == 1 ? bits + 0x8000 : bits) & kUpperHalf);
      rests[i] = rests[i] - leading[i];
    }
    lines.push_back(pair_upper_halves(leading[0], leading[1]));
  }
  lines.push_back(pair_upper_halves(rests[0], rests[1]));
  return lines;
}

/// The largest product comes last, and each pair changes only one operand.
constexpr PlanePair kLargestSixProducts[] = {{2, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 2}, {0, 0}};

}  // namespace

void add_amx_float32(Catalog& catalog) {
  if (!has_amx(catalog.target)) return;
  MatrixUnit unit = amx_unit(2 * kAmxLines, [](const MatrixUnitRun& run) {
    emit_amx_run(run, "llvm.x86.tdpbf16ps", kLargestSixProducts);
  });
  unit.parts = {.planes = kBfloat16Parts,
                .of_row = bfloat16_parts<true>,
                .of_columns = bfloat16_parts<false>,
                .sum_factor = 1 / (kAboveSubnormals * kAboveSubnormals)};
  catalog.micro_kernels.push_back({
      .name = "amx-float32",
      .left = DType::Float32,
      .right = DType::Float32,
      .accumulator = DType::Float32,
      .row_group = kAmxLines,
      // The multiplier takes 3/16, but waits for its operands, and lowers the clock.
      .cycles = 0.24,
      .prefetch_streams = 4,
      .unit = unit,
  });
}

}  // namespace relay::compiler::codegen
