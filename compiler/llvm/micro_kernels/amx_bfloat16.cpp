// bfloat16 with Intel's AMX. One record reads constant weights that were rounded at compile time. The other
// takes float32 on both sides as one rounded part, for operands that arrive at run time.

#include <array>

#include "compiler/llvm/encodings/bfloat16.h"
#include "compiler/llvm/micro_kernels/amx.h"

namespace relay::compiler::codegen {
namespace {

void multiply_bfloat16(const MatrixUnitRun& run) {
  emit_amx_run(run, "llvm.x86.tdpbf16ps", std::array{PlanePair{0, 0}});
}

std::vector<Value> one_rounded_part(Value first, Value second) {
  const Value both = round_to_bfloat16(concatenate(std::array{first, second}));
  return {interleave(std::array{slice(both, 0, first.lanes()), slice(both, first.lanes(), first.lanes())})};
}

}  // namespace

void add_amx_bfloat16(Catalog& catalog) {
  if (!has_amx(catalog.target)) return;
  const MicroKernel packed = {.name = "amx-bf16",
                              .left = DType::BFloat16,
                              .right = DType::BFloat16,
                              .accumulator = DType::Float32,
                              .rounds = true,
                              .step_depth = 2,
                              .row_group = kAmxLines,
                              // The multiplier takes 1/16, but waits for its operands.
                              .cycles = 0.1,
                              .prefetch_streams = 4,
                              .unit = amx_unit(kAmxLines, multiply_bfloat16)};
  MicroKernel rounding = packed;
  rounding.name = "amx-bf16-rounding";
  rounding.left = rounding.right = DType::Float32;
  rounding.step_depth = 1;
  rounding.cycles /= 2;
  rounding.unit->steps *= 2;
  rounding.unit->parts = {
      .planes = 1, .of_row = one_rounded_part, .of_columns = one_rounded_part, .sum_factor = 1};
  catalog.micro_kernels.insert(catalog.micro_kernels.end(), {packed, rounding});
}

}  // namespace relay::compiler::codegen
