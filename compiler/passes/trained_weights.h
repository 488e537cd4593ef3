#pragma once

#include <algorithm>
#include <bit>
#include <span>

#include "runtime/ndarray.h"

namespace relay::compiler {

/// Whether most of these float32 weights use all their digits. Sums by others, such as a box filter's, may be
/// exact, and a program that goes on to round them relies on that. So no arithmetic may move past them.
inline bool look_trained(const NDArray& weights) {
  const std::span<const float> all(weights.data_as<float>(), weights.size());
  const auto is_long = [](float weight) { return (std::bit_cast<uint32_t>(weight) & 0xff) != 0; };
  return 2 * std::ranges::count_if(all, is_long) > weights.size();
}

}  // namespace relay::compiler
