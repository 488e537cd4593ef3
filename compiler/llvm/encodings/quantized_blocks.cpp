// float32 weights as unsigned levels of 2, 4 or 8 bits, with a scale and a zero point for each block of each
// column. A weight decodes to exactly (level - zero point) * scale.
//
// The side data is, for each block, the columns' scales and then their zero points as bytes. A *symmetric*
// form leaves the zero points out, since each is the middle level. The body is
// (group, column) of 32-bit words. A word holds a group of consecutive levels of its column, the first in the
// low bits, so a lane of a vector is a column.

#include <algorithm>
#include <array>
#include <type_traits>

#include "compiler/llvm/encodings/panel_read.h"
#include "runtime/float16.h"

namespace relay::compiler::codegen {
namespace {

template <int kBits, DType kScaleType, bool kIsSymmetric>
struct QuantizedBlocks {
  static constexpr int kGroup = 32 / kBits;
  static constexpr int kScaleBytes = size_of(kScaleType);
  static constexpr int kSideBytes = kScaleBytes + (kIsSymmetric ? 0 : 1);
  static constexpr int kMiddle = 1 << (kBits - 1);
  static constexpr uint32_t kLevelMask = (1U << kBits) - 1;
  using Scale = std::conditional_t<kScaleType == DType::Float32, float, uint16_t>;

  static Scale narrowed(float scale) {
    if constexpr (kScaleType == DType::Float32) return scale;
    return kScaleType == DType::Float16 ? to_float16(scale) : to_bfloat16(scale);
  }
  static float widened(Scale scale) {
    if constexpr (kScaleType == DType::Float32) return scale;
    return kScaleType == DType::Float16 ? from_float16(scale) : from_bfloat16(scale);
  }

  static bool holds(const StoredWeights& weights) {
    if (!weights.quantization || weights.quantization->bits > kBits) return false;
    const NDArray& zeros = weights.quantization->zero_points;
    const uint8_t middle = is_signed(zeros.dtype()) ? 0 : kMiddle;
    if (kIsSymmetric &&
        std::ranges::count(std::span(zeros.data_as<uint8_t>(), zeros.size()), middle) != zeros.size())
      return false;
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
  static int zero_point(const Panel& panel, int64_t depth, int64_t column) {
    return kIsSymmetric ? kMiddle : zeros_of(panel, depth)[column];
  }
  static uint32_t& word_of(const Panel& panel, int64_t depth, int64_t column) {
    return reinterpret_cast<uint32_t*>(panel.body)[depth / kGroup * panel.width + column];
  }

  static void pack(const WeightMatrix& columns, const Panel& panel) {
    const StoredWeights& weights = *columns.weights;
    // Signed levels and their zero points all move up alike.
    const uint32_t bias = is_signed(weights.values.dtype()) ? kMiddle : 0;
    const int64_t depth = columns.runs * columns.padded_run_length;
    for (int64_t first = 0; first < depth; first += panel.block_depth == 0 ? depth : panel.block_depth) {
      for (int64_t column = 0; column < columns.columns; ++column) {
        const int64_t box = box_of(weights, columns.offset_of(first, column));
        scales_of(panel, first)[column] = narrowed(weights.quantization->scales.data_as<float>()[box]);
        if (kIsSymmetric) continue;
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
        put(at, column, zero_point(panel, at, column));
    }
  }

  static double unpack(const Panel& panel, int64_t depth, int column) {
    const int level = int(word_of(panel, depth, column) >> (depth % kGroup * kBits) & kLevelMask);
    return float(level - zero_point(panel, depth, column)) * widened(scales_of(panel, depth)[column]);
  }

  static Pointer side_at(const PanelRead& read) {
    const Value block = read.block_depth == 0 ? Value(0) : (read.first_step + read.group) / read.block_depth;
    return read.side + block * (read.width * kSideBytes);
  }
  static Value scales(const PanelRead& read) {
    return cast(DType::Float32, (side_at(read).as(kScaleType) + read.column).load(read.lanes));
  }
  static Value zero_points(const PanelRead& read) {
    if (kIsSymmetric) return Value::integer(DType::Int32, kMiddle, read.lanes);
    return cast(DType::Int32, (side_at(read) + (read.width * kScaleBytes + read.column)).load(read.lanes));
  }
  /// With the level `in_group` in the low bits.
  static Value shifted_words(const PanelRead& read) {
    const Pointer group = read.body + read.group * (read.width * kBits / 8);
    return (group.as(DType::UInt32) + read.column).load(read.lanes) >> (read.in_group % kGroup * kBits);
  }
  static Value quad(const PanelRead& read) {
    return bitcast(DType::UInt8, shifted_words(read) & (kLevelMask * 0x01010101U));
  }

  // LLVM shares the loads among the steps of a group.
  static Value decode(const PanelRead& read) {
    if (kIsSymmetric && kBits == 4 && read.lanes == 16 && current_target().has("avx512f")) {
      // This look-up reads only the low four bits of each index.
      const Value table = cast(DType::Float32, Value::iota(DType::Int32, read.lanes) - kMiddle);
      return intrinsic("llvm.x86.avx512.permvar.sf.512", DType::Float32, read.lanes,
                       std::array{table, bitcast(DType::Int32, shifted_words(read))}) *
             scales(read);
    }
    const Value levels = bitcast(DType::Int32, shifted_words(read) & kLevelMask);
    return cast(DType::Float32, levels - zero_points(read)) * scales(read);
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
            .decode = decode,
            .levels = Encoding::Levels{quad, scales, kIsSymmetric ? nullptr : zero_points}};
  }
};

}  // namespace

void add_quantized_blocks(Catalog& catalog) {
  using enum DType;
  catalog.encodings.insert(catalog.encodings.end(),
                           {QuantizedBlocks<8, Float32, false>::named("blocks8"),
                            QuantizedBlocks<8, Float32, true>::named("blocks8-symmetric"),
                            QuantizedBlocks<8, BFloat16, true>::named("blocks8-symmetric-bf16"),
                            QuantizedBlocks<4, Float32, false>::named("blocks4"),
                            QuantizedBlocks<4, Float16, false>::named("blocks4-half"),
                            QuantizedBlocks<4, BFloat16, false>::named("blocks4-bf16"),
                            QuantizedBlocks<4, Float32, true>::named("blocks4-symmetric"),
                            QuantizedBlocks<4, Float16, true>::named("blocks4-symmetric-half"),
                            QuantizedBlocks<4, BFloat16, true>::named("blocks4-symmetric-bf16"),
                            QuantizedBlocks<2, Float32, false>::named("blocks2")});
}

}  // namespace relay::compiler::codegen
