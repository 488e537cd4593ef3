#pragma once

// Winograd's F(m x m, 3 x 3), by evaluation at 0, at pairs of points +p and -p, and at infinity, in that
// order. Weights are evaluated without normalising; the output transform does that.

#include <vector>

#include "compiler/schedule/pack_panels.h"
#include "compiler/schedule/plan.h"

namespace relay::compiler {

inline constexpr int kWinogradWindow = 3;
inline constexpr int kWinogradTaps = kWinogradWindow * kWinogradWindow;

/// The positive point of each pair, for output squares of side 2 or 4. For 4, these two are exact in binary
/// and give about a quarter of the rounding error of the textbook's 1 and 2.
inline std::vector<double> winograd_points(int square) {
  return square == 2 ? std::vector{1.0} : std::vector{0.625, 1.5};
}

/// The side of an input square, and of a transformed one.
constexpr int winograd_side(int square) { return square + kWinogradWindow - 1; }

/// Empty if the convolution is of another kind, would be no faster this way, or has weights or uses that
/// would show the method's rounding. `direct` is what choose_operands gave.
Method plan_winograd(const Kernel& kernel, const StoredWeights& weights, const ProductSchedule& direct,
                     const Target& target);

/// Where the three parts of the packed weights start, in floats.
struct WinogradLayout {
  WinogradLayout(int64_t channels, int64_t columns, const WinogradSchedule& schedule, const Target& target);

  /// The plain weights' panels, whose depth is (channel, tap).
  PanelLayout panels;
  /// From 0 come the transformed weights, as (panel, point, channel, column), unless the kernel transforms
  /// them itself. Then come the plain ones, which also serve the squares that fail the test.
  int64_t plain;
  /// One for each input channel; see channel_gains.
  int64_t gains;
  int64_t size;
};

NDArray pack_winograd(const StoredWeights& weights, const ProductShape& shape,
                      const WinogradSchedule& schedule, const Target& target);

}  // namespace relay::compiler
