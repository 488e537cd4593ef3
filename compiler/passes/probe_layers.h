#pragma once

#include "compiler/passes/float_layers.h"

namespace relay::compiler {

/// Lets a tool find what one layer's precision costs, without compiling for each.
struct LayerProbe {
  std::string name;
  /// A float32 constant of the program. Filled with 0 it gives the layer's float32 result, and with 1 the
  /// result in the lower precision.
  NDArray share;
};

/// Computes each float32 layer that has weights twice, once as an exempt twin, and mixes the two results.
/// Runs after the last folding of constants, which would look into the shares.
std::vector<LayerProbe> probe_layers(Module& module, FloatLayers& exempt);

}  // namespace relay::compiler
