// Bytes of either sign with Intel's AMX, exactly.

#include <array>
#include <string>

#include "compiler/llvm/micro_kernels/amx.h"

namespace relay::compiler::codegen {
namespace {

template <DType kLeft, DType kRight>
MicroKernel of_amx_bytes(std::string_view name) {
  const auto emit = [](const MatrixUnitRun& run) {
    const std::string instruction =
        std::string("llvm.x86.tdpb") + (is_signed(kLeft) ? 's' : 'u') + (is_signed(kRight) ? 's' : 'u') + 'd';
    emit_amx_run(run, instruction, std::array{PlanePair{0, 0}});
  };
  return {.name = name,
          .left = kLeft,
          .right = kRight,
          .accumulator = DType::Int32,
          .step_depth = 4,
          .row_group = kAmxLines,
          // The multiplier takes 1/16, but waits for its operands.
          .cycles = 0.1,
          .prefetch_streams = 4,
          .unit = amx_unit(kAmxLines, emit)};
}

}  // namespace

void add_amx_bytes(Catalog& catalog) {
  if (!has_amx(catalog.target)) return;
  catalog.micro_kernels.insert(
      catalog.micro_kernels.end(),
      {of_amx_bytes<DType::UInt8, DType::Int8>("amx-us"), of_amx_bytes<DType::Int8, DType::Int8>("amx-ss"),
       of_amx_bytes<DType::UInt8, DType::UInt8>("amx-uu"),
       of_amx_bytes<DType::Int8, DType::UInt8>("amx-su")});
}

}  // namespace relay::compiler::codegen
