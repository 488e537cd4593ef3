#pragma once

#include <optional>

#include "compiler/tir/stored_weights.h"

namespace relay::compiler {

/// Rounds a float32 matrix to unsigned levels of 4 or 8 bits, in blocks along `axis`. Each scale is a
/// bfloat16. None if a weight is not finite.
std::optional<StoredWeights> quantize_blocks(const NDArray& matrix, int axis, int64_t block, int bits);

}  // namespace relay::compiler
