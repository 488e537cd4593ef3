#pragma once

// Matrix products and convolutions, seen alike: what planning, packing and generation must agree on.

#include <vector>

#include "compiler/kernels/schedule.h"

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

  std::vector<Dim> batch;
  Dim rows;
  Dim columns;
  /// The depth is `taps` pieces of `channels` each. A matrix product has one tap.
  int64_t taps = 1;
  Dim channels;
  /// (depth, column)
  StridedMatrix right;
  DType right_type;
  DType accumulator;

  /// What a tile reads of the left operand: float32, int16 or, for byte products, uint8.
  DType tile_type;

  /// A step takes four bytes of each row.
  int step_depth() const { return 4 / size_of(tile_type); }
  /// The steps of one tap, the last of which may be padded with zeros.
  Dim tap_steps() const { return ceil_div(channels, step_depth()); }
  Dim steps() const { return tap_steps() * taps; }
  /// The batch symbols that choose a right operand.
  std::vector<Dim> right_batch() const;
};

Shape extents_of(std::span<const Dim> symbols);

/// Packed weights are (right_batch..., panel), and a panel is (step, column, step_depth), padded with zeros.
/// In the Int8 format, a panel starts with its columns' scales as float32.
struct PanelLayout {
  PanelLayout(const ProductShape& shape, const Schedule& schedule, const Target& target);

  DType stored;
  int width;
  int64_t panels;
  /// These two count `stored` elements.
  int64_t header;
  int64_t panel_size;
};

/// LLVM's name for the instruction behind Schedule::byte_products, or null if the target's vectors have none.
const char* byte_product_instruction(const Target& target);

/// Whether each output channel reads one input channel, and a vector across groups is the better use of
/// lanes.
bool is_depthwise(const Kernel& kernel, const Target& target);

/// Whether a float32 matrix product has so few columns that each is best taken as a dot product along depth.
bool has_few_columns(const Kernel& kernel, const Target& target);

}  // namespace relay::compiler
