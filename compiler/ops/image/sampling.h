#pragma once

// Reading a tensor between its elements.

#include <functional>
#include <span>
#include <vector>

#include "compiler/tir/tensor.h"

namespace relay::compiler {

/// One of the elements along an axis that an interpolation mixes.
struct Tap {
  Expr index;
  Expr weight;
};
using Taps = std::vector<Tap>;

/// The indices may lie outside the tensor.
Taps linear_taps(const Expr& coordinate);
Taps cubic_taps(const Expr& coordinate, double alpha);
/// Keys's cubic convolution kernel.
Expr cubic_weight(const Expr& distance, double alpha);

/// The weighted sum of `read` over every combination of one tap per axis.
Expr interpolate(std::span<const Taps> axes, const std::function<Expr(const Indices&)>& read);

/// image[batch, position..., channel] in `dtype`, or 0 outside the image.
Expr pixel_or_zero(const Tensor& image, const Expr& batch, const Indices& position, const Expr& channel,
                   DType dtype);

}  // namespace relay::compiler
