#pragma once

#include "compiler/passes/float_layers.h"

namespace relay::compiler {

/// For --compute int8. Makes an integer contraction of each float32 layer that is large enough to gain.
/// Weights get a scale for each output channel. Activations get a scale and a zero point as the program runs:
/// for each row of a product, and for each image of a convolution. Without `has_byte_products`, it leaves the
/// convolutions that Winograd's method does faster in float32. Runs after scales are folded into the weights.
void quantize_layers(Module& module, const FloatLayers& exempt, bool has_byte_products);

}  // namespace relay::compiler
