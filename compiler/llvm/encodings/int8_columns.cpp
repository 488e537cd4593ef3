// float32 weights as int8, with one scale for each column and no zero point. The side data is the scales, as
// float32. They multiply the finished sums, so a step only widens its bytes.

#include <algorithm>
#include <cmath>

#include "compiler/llvm/encodings/panel_read.h"

namespace relay::compiler::codegen {
namespace {

/// Unsigned levels are symmetric around this.
constexpr uint8_t kMiddleLevel = 128;

bool is_symmetric(const StoredWeights& weights) {
  if (!weights.quantization || !all_finite(weights.quantization->scales)) return false;
  const NDArray& zeros = weights.quantization->zero_points;
  const uint8_t middle = is_signed(zeros.dtype()) ? 0 : kMiddleLevel;
  return std::count(zeros.data_as<uint8_t>(), zeros.data_as<uint8_t>() + zeros.size(), middle) ==
         zeros.size();
}

void pack_given_levels(const WeightMatrix& columns, const Panel& panel, float* scales) {
  const StoredWeights& weights = *columns.weights;
  for (int64_t column = 0; column < columns.columns; ++column)
    scales[column] =
        weights.quantization->scales.data_as<float>()[box_of(weights, columns.offset_of(0, column))];
  const uint8_t flip = is_signed(weights.values.dtype()) ? 0 : kMiddleLevel;
  pack_elements<uint8_t, uint8_t>(columns, panel, [&](uint8_t level, int64_t) { return level ^ flip; });
}

/// The largest weight of each column becomes 127.
void pack_rounded(const WeightMatrix& columns, const Panel& panel, float* scales) {
  columns.for_each<float>([&](int64_t, int64_t column, float weight) {
    scales[column] = std::max(scales[column], std::abs(weight));
  });
  for (int64_t column = 0; column < columns.columns; ++column) scales[column] /= 127;
  pack_elements<float, int8_t>(columns, panel, [&](float weight, int64_t column) {
    if (scales[column] == 0) return int8_t{0};
    const float level = std::clamp(weight / scales[column], -127.0F, 127.0F);
    return static_cast<int8_t>(level + std::copysign(0.5F, level));
  });
}

}  // namespace

void add_int8_columns(Catalog& catalog) {
  catalog.encodings.push_back({
      .name = "int8",
      .stored = DType::Int8,
      .decoded = DType::Float32,
      .bits = 8,
      .side_bytes = sizeof(float),
      .holds = is_symmetric,
      // Scales can express neither an infinity nor a NaN.
      .approximates = [](const StoredWeights& weights) { return all_finite(as_float32(weights)); },
      .pack =
          [](const WeightMatrix& columns, const Panel& panel) {
            const auto pack = columns.weights->quantization ? pack_given_levels : pack_rounded;
            pack(columns, panel, reinterpret_cast<float*>(panel.side));
          },
      .unpack = [](const Panel& panel, int64_t depth, int column) -> double {
        return reinterpret_cast<const float*>(panel.side)[column] *
               float(element_at<int8_t>(panel, depth, column));
      },
      .decode = [](const PanelRead& read) { return cast(DType::Float32, read.load_elements(DType::Int8)); },
      .column_scales =
          [](const PanelRead& read) { return (read.side.as(DType::Float32) + read.column).load(read.lanes); },
  });
}

}  // namespace relay::compiler::codegen
