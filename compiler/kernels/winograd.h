#pragma once

// Winograd's F(m x m, 3 x 3), by evaluation at 0, at pairs of points +p and -p, and at infinity, in that
// order. Weights are evaluated without normalising; the output transform does that.

#include <vector>

#include "compiler/kernels/product_shape.h"

namespace relay::compiler {

inline constexpr int kWinogradWindow = 3;
inline constexpr int kWinogradTaps = kWinogradWindow * kWinogradWindow;

/// The positive point of each pair, for output tiles of side 2 or 4. For 4, these two are exact in binary and
/// give about a quarter of the rounding error of the textbook's 1 and 2.
inline std::vector<double> winograd_points(int tile) {
  return tile == 2 ? std::vector{1.0} : std::vector{0.625, 1.5};
}

/// The side of an input tile, and of a transformed one.
constexpr int winograd_side(int tile) { return tile + kWinogradWindow - 1; }

/// Empty if the convolution is of another kind, would be no faster this way, or has weights or uses that
/// would show the method's rounding.
std::vector<Schedule> plan_winograd(const ConvolutionKernel& convolution, const NDArray& weights,
                                    const Target& target);

/// Where the three parts of the packed weights start, in floats. A panel is a strip of output channels.
struct WinogradLayout {
  WinogradLayout(int64_t channels, int64_t columns, const Schedule& schedule, const Target& target);

  /// From 0 come the transformed weights, as (panel, point, channel, column), unless the kernel transforms
  /// them itself. Then the plain ones, as (panel, channel, tap, column), for the tiles that fail the test.
  int64_t plain;
  /// One for each input channel; see channel_gains.
  int64_t gains;
  int64_t size;
};

NDArray pack_winograd(const NDArray& weights, const ProductShape& shape, const Schedule& schedule,
                      const Target& target);

}  // namespace relay::compiler
