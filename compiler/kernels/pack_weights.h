#pragma once

// Lays constant weights out in the order in which a kernel reads them.

#include "compiler/kernels/product_shape.h"

namespace relay::compiler {

/// The right operand as panels.
NDArray pack_panels(const NDArray& weights, const ProductShape& shape, const PanelLayout& layout);

/// (channel, tap) becomes (tap, channel), in the accumulator's type.
NDArray pack_depthwise(const NDArray& weights, const ProductShape& shape);

/// Whether any two of the int8 weights, each times a uint8, have a sum that fits int16. Models that were
/// quantised with a reduced range are made for this.
bool cannot_saturate(const NDArray& weights);

/// Whether no float32 element is an infinity or a NaN.
bool all_finite(const NDArray& weights);

}  // namespace relay::compiler
