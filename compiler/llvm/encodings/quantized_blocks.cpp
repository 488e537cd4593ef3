// float32 weights as unsigned levels of 2, 4 or 8 bits, with a scale and a zero point for each block of each
// column. A weight decodes to exactly (level - zero point) * scale.
//
// The side data is, for each block, the columns' scales and then their zero points as bytes. The body is
// (group, column) of 32-bit words. A word holds a group of consecutive levels of its column, the first in the
// low bits, so a lane of a vector is a column.

#include <algorithm>
#include <type_traits>

#include "compiler/llvm/encodings/panel_read.h"
#include "runtime/float16.h"

namespace relay::compiler::codegen {
namespace {

template <int kBits, DType kScaleType>
struct QuantizedBlocks {
  static constexpr int kGroup = 32 / kBits;
  static constexpr int kScaleBytes = size_of(kScaleType);
  static constexpr int kSideBytes = kScaleBytes + 1;
  static constexpr uint32_t kLevelMask = (1U << kBits) - 1;
  static constexpr bool kHasShortScales = kScaleType == DType::Float16;
  using Scale = std::conditional_t<kHasShortScales, uint16_t, float>;

  static Scale narrowed(float scale) { return kHasShortScales ? to_float16(scale) : scale; }
  static float widened(Scale scale) { return kHasShortScales ? from_float16(scale) : scale; }

  static bool holds(const StoredWeights& weights) {
    if (!weights.quantization || weights.quantization->bits > kBits) return false;
    const NDArray& scales = weights.quantization->scales;
    return all_finite(scales) && std::all_of(scales.data_as<float>(), scales.data_as<float>() + scales.size(),
                                             [](float scale) { return widened(narrowed(scale)) == scale; });
  }

  static std::byte* side_of(const Panel& panel, int64_t depth) {
    return panel.side + (panel.block_depth == 0 ? 0 : depth / panel.block_depth) * panel.width * kSideBytes;
  }
  static Scale* scales_of(const Panel& panel, int64_t depth) {
    return reinterpret_cast<Scale*>(side_of(panel, depth));
  }
  static uint8_t* zeros_of(const Panel& panel, int64_t depth) {
    return reinterpret_cast<uint8_t*>(scales_of(panel, depth) + panel.width);
  }
  static uint32_t& word_of(const Panel& panel, int64_t depth, int64_t column) {
    return reinterpret_cast<uint32_t*>(panel.body)[depth / kGroup * panel.width + column];
  }

  static void pack(const WeightMatrix& columns, const Panel& panel) {
    const StoredWeights& weights = *columns.weights;
    // Signed levels and their zero points all move up alike.
    const uint32_t bias = is_signed(weights.values.dtype()) ? 1U << (kBits - 1) : 0;
    const int64_t depth = columns.runs * columns.padded_run_length;
    for (int64_t first = 0; first < depth; first += panel.block_depth == 0 ? depth : panel.block_depth) {
      for (int64_t column = 0; column < columns.columns; ++column) {
        const int64_t box = box_of(weights, columns.offset_of(first, column));
        scales_of(panel, first)[column] = narrowed(weights.quantization->scales.data_as<float>()[box]);
        zeros_of(panel, first)[column] =
            (weights.quantization->zero_points.data_as<uint8_t>()[box] + bias) & kLevelMask;
      }
    }
    const auto put = [&](int64_t at, int64_t column, uint32_t level) {
      word_of(panel, at, column) |= (level & kLevelMask) << (at % kGroup * kBits);
    };
    columns.for_each<uint8_t>(
        [&](int64_t at, int64_t column, uint8_t level) { put(at, column, level + bias); });
    for (int64_t at = 0; at < depth; ++at) {
      const bool is_padding = at % columns.padded_run_length >= columns.run_length;
      for (int64_t column = 0; is_padding && column < columns.columns; ++column)
        put(at, column, zeros_of(panel, at)[column]);
    }
  }

  static double unpack(const Panel& panel, int64_t depth, int column) {
    const int level = int(word_of(panel, depth, column) >> (depth % kGroup * kBits) & kLevelMask);
    return float(level - zeros_of(panel, depth)[column]) * widened(scales_of(panel, depth)[column]);
  }

  // LLVM shares the loads among the steps of a group.
  static Value decode(const PanelRead& read) {
    const Value block = read.block_depth == 0 ? Value(0) : (read.first_step + read.group) / read.block_depth;
    const Pointer side = read.side + block * (read.width * kSideBytes);
    const Value scales = cast(DType::Float32, (side.as(kScaleType) + read.column).load(read.lanes));
    const Value zeros =
        cast(DType::Int32, (side + (read.width * kScaleBytes + read.column)).load(read.lanes));
    const Pointer group = read.body + read.group * (read.width * kBits / 8);
    const Value words = (group.as(DType::UInt32) + read.column).load(read.lanes);
    const Value levels = bitcast(DType::Int32, (words >> (read.in_group % kGroup * kBits)) & kLevelMask);
    return cast(DType::Float32, levels - zeros) * scales;
  }

  static Encoding named(std::string_view name) {
    return {.name = name,
            .stored = DType::UInt8,
            .decoded = DType::Float32,
            .bits = kBits,
            .side_bytes = kSideBytes,
            .group_depth = kGroup,
            .is_costly = true,
            .holds = holds,
            .pack = pack,
            .unpack = unpack,
            .decode = decode};
  }
};

}  // namespace

void add_quantized_blocks(Catalog& catalog) {
  catalog.encodings.insert(catalog.encodings.end(),
                           {QuantizedBlocks<8, DType::Float32>::named("blocks8"),
                            QuantizedBlocks<4, DType::Float32>::named("blocks4"),
                            QuantizedBlocks<4, DType::Float16>::named("blocks4-half"),
                            QuantizedBlocks<2, DType::Float32>::named("blocks2")});
}

}  // namespace relay::compiler::codegen
