#pragma once

// What Winograd's method needs to know of a convolution's weights.
//
// The method rounds every output of a square in proportion to the square's largest input, while a plain sum
// rounds in proportion to the inputs of its own window. The two are alike if every window holds inputs near
// that largest one, and the weights pass those inputs on to every output channel. The kernel tests the first
// for each square. The second is tested here.

#include <vector>

#include "runtime/ndarray.h"

namespace relay::compiler {

/// For each input channel, how strongly the weights amplify it, from 1 to kWidestGain. The gain is negated if
/// some output channel all but ignores the input channel: such an input adds to a square's rounding error,
/// but cannot be counted on to outweigh it. `weights` is float32, as (output channel, 3, 3, input channel).
std::vector<float> channel_gains(const NDArray& weights, int64_t channels);

inline constexpr float kWidestGain = 0x1p40F;

/// Whether the weights are like those of a trained layer: finite, dense, of both signs, and not round
/// numbers. Others, such as a box filter or a difference, give exact sums or sure signs that a program may
/// rely on.
bool mixes_inputs(const NDArray& weights, int64_t channels);

}  // namespace relay::compiler
