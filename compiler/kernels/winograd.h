#pragma once

// Winograd's F(m x m, 3 x 3), by evaluation at 0, at pairs of points +p and -p, and at infinity, in that
// order. Weights are evaluated without normalising; the output transform does that.

#include <vector>

#include "compiler/kernels/product_shape.h"

namespace relay::compiler {

inline constexpr int kWinogradWindow = 3;

/// The positive point of each pair, for output tiles of side 2 or 4. For 4, these two are exact in binary and
/// give about a quarter of the rounding error of the textbook's 1 and 2.
inline std::vector<double> winograd_points(int tile) {
  return tile == 2 ? std::vector{1.0} : std::vector{0.625, 1.5};
}

/// The side of an input tile, and of a transformed one.
constexpr int winograd_side(int tile) { return tile + kWinogradWindow - 1; }

/// Empty if the convolution is of another kind, or would be no faster this way.
std::vector<Schedule> plan_winograd(const ConvolutionKernel& convolution, const Target& target);

/// (panel, point, channel, column), or if the kernel transforms the weights itself, (panel, channel, tap,
/// column).
NDArray pack_winograd(const NDArray& weights, const ProductShape& shape, const Schedule& schedule,
                      const Target& target);

}  // namespace relay::compiler
