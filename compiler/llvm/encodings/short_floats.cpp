// float32 weights in 16 bits, as a model stores them or rounded to nearest.

#include "compiler/llvm/encodings/panel_read.h"
#include "runtime/float16.h"

namespace relay::compiler::codegen {
namespace {

template <DType kType, uint16_t kNarrow(double), float kWiden(uint16_t)>
Encoding short_float_encoding(std::string_view name, bool is_costly) {
  return {
      .name = name,
      .stored = kType,
      .decoded = DType::Float32,
      .bits = 16,
      .is_costly = is_costly,
      .holds = is_stored_as<kType>,
      .approximates = [](const StoredWeights&) { return true; },
      .pack =
          [](const WeightMatrix& columns, const Panel& panel) {
            if (is_stored_as<kType>(*columns.weights)) return copy_elements<uint16_t>(columns, panel);
            pack_elements<float, uint16_t>(columns, panel, [](float x, int64_t) { return kNarrow(x); });
          },
      .unpack = [](const Panel& panel, int64_t depth, int column) -> double {
        return kWiden(element_at<uint16_t>(panel, depth, column));
      },
      .decode = [](const PanelRead& read) { return cast(DType::Float32, read.load_elements(kType)); },
  };
}

}  // namespace

void add_short_floats(Catalog& catalog) {
  const bool widens_in_software = !catalog.target.has("f16c") && !catalog.target.has("neon");
  catalog.encodings.push_back(
      short_float_encoding<DType::Float16, to_float16, from_float16>("float16", widens_in_software));
  catalog.encodings.push_back(
      short_float_encoding<DType::BFloat16, to_bfloat16, from_bfloat16>("bf16", false));
}

}  // namespace relay::compiler::codegen
