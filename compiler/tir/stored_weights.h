#pragma once

// A constant as the model stores it, which may be narrower than the float32 tensor that it stands for.

#include <optional>
#include <vector>

#include "runtime/ndarray.h"

namespace relay::compiler {

/// An element stands for (level - zero point) * scale.
struct Quantization {
  /// The levels and the zero points fit so many bits: 8 or fewer.
  int bits = 8;
  /// The elements that share a scale and a zero point form a box. These are its sides, one for each axis.
  std::vector<int64_t> box;
  /// float32, one for each box, in row-major order.
  NDArray scales;
  /// Likewise, in the levels' type.
  NDArray zero_points;
};

struct StoredWeights {
  StoredWeights() = default;
  StoredWeights(std::nullptr_t) {}
  StoredWeights(NDArray plain) : values(std::move(plain)) {}
  StoredWeights(NDArray levels, Quantization how) : values(std::move(levels)), quantization(std::move(how)) {}

  /// Whether the value is known at compile time.
  explicit operator bool() const { return static_cast<bool>(values); }

  /// With a quantisation these are int8 or uint8 levels, one to a byte. Without, they are the elements
  /// themselves, as float16 or bfloat16 if they stand for float32.
  NDArray values;
  std::optional<Quantization> quantization;
};

/// The position among the scales of the one for the quantised element at `offset`.
int64_t box_of(const StoredWeights& weights, int64_t offset);

}  // namespace relay::compiler
