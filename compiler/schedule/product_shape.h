#pragma once

// Matrix products and convolutions, seen alike: what planning, packing and generation must agree on.

#include <vector>

#include "compiler/schedule/schedule.h"
#include "compiler/schedule/target.h"
#include "compiler/tir/kernel.h"

namespace relay::compiler {

inline constexpr int64_t kCacheLine = 64;

constexpr int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return divide_up(count, unit) * unit; }

/// A matrix operand, taken apart. The origin and the strides may depend on the batch symbols.
struct StridedMatrix {
  StridedMatrix() = default;
  StridedMatrix(const MatrixOperand& operand, const Dim& row, const Dim& column);

  int buffer = 0;
  Dim origin;
  Dim row_stride;
  Dim column_stride;
};

/// A convolution's batch is its groups, its rows are pixels, and its columns are one group's output channels.
struct ProductShape {
  /// The kernel must be a matrix product or a convolution.
  explicit ProductShape(const Kernel& kernel);
  /// With the depth in the schedule's steps.
  ProductShape(const Kernel& kernel, const ProductSchedule& schedule);

  std::vector<Dim> batch;
  Dim rows;
  Dim columns;
  /// The depth is `taps` pieces of `channels` each. A matrix product has one tap.
  int64_t taps = 1;
  Dim channels;
  /// The taps of the window that count as one here.
  int64_t joined_taps = 1;
  /// (depth, column)
  StridedMatrix right;
  DType accumulator;
  /// The micro-kernel's.
  int step_depth = 1;
  /// The steps that the weights' encoding decodes at once, or that a matrix unit takes.
  int group_steps = 1;

  /// The channels of one tap, padded with zeros to whole groups of steps.
  Dim padded_channels() const { return tap_steps() * step_depth; }
  Dim tap_steps() const { return ceil_div(channels, step_depth * group_steps) * group_steps; }
  Dim steps() const { return tap_steps() * taps; }
  /// The batch symbols that choose a right operand.
  std::vector<Dim> right_batch() const;
};

/// A likely value. A batch of images whose size is left open is most often 1.
int64_t typical(const Dim& size, const Kernel& kernel);

Shape extents_of(std::span<const Dim> symbols);

/// Whether a convolution's groups are so small that a vector across them is the better use of lanes.
bool is_depthwise(const Kernel& kernel, const Target& target);

/// Whether a product of floats has so few columns that each is best taken as a dot product along depth.
bool has_few_columns(const Kernel& kernel, const Target& target);

}  // namespace relay::compiler
