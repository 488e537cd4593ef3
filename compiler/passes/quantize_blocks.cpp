// With 16 levels, the grid that covers a block's range is seldom the best one. So several grids are tried,
// each with the scale that fits its levels best, and the one with the least weighted squared error is kept.

#include "compiler/passes/quantize_blocks.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/support/cancellation.h"
#include "runtime/float16.h"

namespace relay::compiler {
namespace {

/// Blocks are searched side by side, in the vectors that any CPU has.
constexpr int kBlocksAtOnce = 4;
using Floats = float __attribute__((vector_size(kBlocksAtOnce * sizeof(float))));

/// A weight's error counts 1 + this * |weight| / range times, since a model depends most on its large
/// weights. It gave SmolLM2 the least divergence from its float32 logits.
constexpr float kLargeWeightEmphasis = 4;

struct LevelGrid {
  Floats scale;
  Floats zero;
};

Floats nearest_whole(Floats x) {
  constexpr float kRoundingShift = 0x1.8p23F;
  return x + kRoundingShift - kRoundingShift;
}

Floats clamped(Floats x, Floats low, Floats high) {
  x = x > low ? x : low;
  return x < high ? x : high;
}

/// 0 for a scale that is too small to divide by.
Floats inverse_of(Floats scale) { return (scale < 0 ? -scale : scale) > 0x1p-120F ? 1 / scale : Floats{}; }

/// A level less the zero point.
Floats steps_of(Floats weight, Floats inverse, Floats zero, float top) {
  return nearest_whole(clamped(weight * inverse, -zero, top - zero));
}

LevelGrid best_grid(std::span<const Floats> weights, int bits) {
  const auto top = static_cast<float>((1 << bits) - 1);
  Floats low = {};
  Floats high = {};
  for (const Floats weight : weights) {
    low = weight < low ? weight : low;
    high = weight > high ? weight : high;
  }
  const Floats middle = Floats{} + (top + 1) / 2;
  const Floats extreme = -low > high ? low : high;
  if (bits == 8) return {extreme / (middle - 2), middle};

  const Floats emphasis = inverse_of(high - low) * kLargeWeightEmphasis;
  LevelGrid best = {{}, middle};
  Floats best_gain = {};
  const auto consider = [&](Floats scale, Floats zero) {
    const Floats inverse = inverse_of(scale);
    Floats agreement = {};
    Floats energy = {};
    for (const Floats weight : weights) {
      const Floats steps = steps_of(weight, inverse, zero, top);
      const Floats weighted = steps * (1 + (weight < 0 ? -weight : weight) * emphasis);
      agreement += weighted * weight;
      energy += weighted * steps;
    }
    // The squared error is the block's own energy less this gain.
    const Floats fitted = agreement * inverse_of(energy);
    const auto is_better = agreement * fitted > best_gain;
    best = {is_better ? fitted : best.scale, is_better ? zero : best.zero};
    best_gain = is_better ? agreement * fitted : best_gain;
  };
  for (const float stretch : {-0.9F, -0.6F, -0.3F, 0.0F, 0.3F, 0.6F, 0.9F}) {
    const Floats scale = (high - low) / (top + stretch);
    consider(scale, nearest_whole(
                        clamped(-(low + high) * inverse_of(2 * scale) + top / 2, Floats{}, Floats{} + top)));
  }
  return best;
}

}  // namespace

std::optional<StoredWeights> quantize_blocks(const NDArray& matrix, int axis, int64_t block, int bits) {
  const std::span<const float> all(matrix.data_as<float>(), matrix.size());
  // A block's energy must not overflow either.
  if (!std::ranges::all_of(all, [](float weight) { return std::abs(weight) < 0x1p56F; })) return std::nullopt;
  const int64_t depth = matrix.shape()[axis];
  const int64_t lines = matrix.shape()[1 - axis];
  const int64_t blocks = (depth + block - 1) / block;
  const auto offset_of = [&](int64_t along, int64_t length, int64_t line) {
    return axis == 0 ? along * lines + line : line * length + along;
  };
  const std::vector<int64_t> counts = axis == 0 ? std::vector{blocks, lines} : std::vector{lines, blocks};
  StoredWeights result = {NDArray::empty(DType::UInt8, matrix.shape()),
                          {bits, axis == 0 ? std::vector<int64_t>{block, 1} : std::vector<int64_t>{1, block},
                           NDArray::empty(DType::Float32, counts), NDArray::empty(DType::UInt8, counts)}};
  uint8_t* const levels = result.values.data_as<uint8_t>();
  std::vector<Floats> weights;
  for (int64_t first = 0; first < depth; first += block) {
    stop_if_cancelled();
    weights.resize(std::min(block, depth - first));
    for (int64_t line = 0; line < lines; line += kBlocksAtOnce) {
      // In place of lines past the last, that one is done again.
      const auto line_of = [&](int lane) { return std::min(line + lane, lines - 1); };
      for (int64_t i = 0; i < std::ssize(weights); ++i) {
        for (int lane = 0; lane < kBlocksAtOnce; ++lane)
          weights[i][lane] = all[offset_of(first + i, depth, line_of(lane))];
      }
      LevelGrid grid = best_grid(weights, bits);
      for (int lane = 0; lane < kBlocksAtOnce; ++lane) {
        grid.scale[lane] = from_bfloat16(to_bfloat16(grid.scale[lane]));
        const int64_t box = offset_of(first / block, blocks, line_of(lane));
        result.quantization->scales.data_as<float>()[box] = grid.scale[lane];
        result.quantization->zero_points.data_as<uint8_t>()[box] = static_cast<uint8_t>(grid.zero[lane]);
      }
      const Floats inverse = inverse_of(grid.scale);
      for (int64_t i = 0; i < std::ssize(weights); ++i) {
        const Floats level =
            steps_of(weights[i], inverse, grid.zero, static_cast<float>((1 << bits) - 1)) + grid.zero;
        for (int lane = 0; lane < kBlocksAtOnce; ++lane)
          levels[offset_of(first + i, depth, line_of(lane))] = static_cast<uint8_t>(level[lane]);
      }
    }
  }
  return result;
}

}  // namespace relay::compiler
