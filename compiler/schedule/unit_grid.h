#pragma once

// How a matrix unit sees the rows of a product or a convolution.
//
// The unit reads neighbouring rows from neighbouring lines. So the padded input is taken apart into *phases*,
// one for each remainder of its coordinates by the strides. In every phase, the windows of neighbouring
// pixels start at neighbouring *positions*, and a tap is a fixed offset. A phase is wider than the output by
// the window's overhang. The positions in that margin are multiplied like any row, and their sums are
// dropped. A matrix product has one axis, one phase and no margin.

#include <vector>

#include "compiler/schedule/product_shape.h"

namespace relay::compiler {

struct UnitGrid {
  /// The kernel must be a matrix product or a convolution.
  UnitGrid(const Kernel& kernel, const ProductShape& shape);

  struct Axis : ConvolutionKernel::Axis {
    int64_t phases;
    /// In positions.
    Dim extent;
    Dim pitch;
  };

  /// (pixel of the input, channel)
  StridedMatrix source;
  std::vector<Axis> axes;
  int64_t phases = 1;
  bool has_margins = false;
  /// If more than 1, the last axis has a window of 1 here, and a position holds the channels of so many
  /// pixels.
  int64_t joined_taps = 1;
  /// Tiles cover `runs` runs of `run_length` positions, `run_pitch` apart. With margins, each image is a run.
  Dim runs = 1;
  Dim run_length = 1;
  Dim run_pitch;
  /// The positions from a window's first tap to its last.
  Dim reach = 0;

  /// Whether each position is the input's pixel of the same number.
  bool is_plain() const;
};

}  // namespace relay::compiler
