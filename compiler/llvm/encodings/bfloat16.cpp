// float32 operands rounded to bfloat16, for the micro-kernels that multiply it as it is.

#include "compiler/llvm/encodings/bfloat16.h"

#include <array>

#include "compiler/llvm/encodings/panel_read.h"
#include "runtime/float16.h"

namespace relay::compiler::codegen {

Value round_to_bfloat16(Value floats) {
  constexpr int kLanes = 16;
  if (!current_target().has("avx512bf16") || floats.lanes() % kLanes != 0)
    return cast(DType::BFloat16, floats);
  if (floats.lanes() == kLanes)
    return intrinsic("llvm.x86.avx512bf16.cvtneps2bf16.512", DType::BFloat16, kLanes, std::array{floats});
  if (floats.lanes() != 2 * kLanes) return cast(DType::BFloat16, floats);
  return intrinsic("llvm.x86.avx512bf16.cvtne2ps2bf16.512", DType::BFloat16, 2 * kLanes,
                   std::array{slice(floats, kLanes, kLanes), slice(floats, 0, kLanes)});
}

void add_bfloat16(Catalog& catalog) {
  catalog.encodings.push_back({
      .name = "bfloat16",
      .stored = DType::BFloat16,
      .decoded = DType::BFloat16,
      .bits = 16,
      .holds = [](const StoredWeights&) { return false; },
      .approximates = [](const StoredWeights&) { return true; },
      .pack =
          [](const WeightMatrix& columns, const Panel& panel) {
            pack_elements<float, uint16_t>(columns, panel, [](float x, int64_t) { return to_bfloat16(x); });
          },
      .unpack = [](const Panel& panel, int64_t depth, int column) -> double {
        return from_bfloat16(element_at<uint16_t>(panel, depth, column));
      },
      .decode = [](const PanelRead& read) { return read.load_elements(DType::BFloat16); },
      .encode = round_to_bfloat16,
  });
}

}  // namespace relay::compiler::codegen
