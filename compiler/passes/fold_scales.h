#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Moves the per-channel scales that follow a convolution or a matrix product, batch normalisation above all,
/// into its constant weights, and merges the shifts into one bias. Trained weights also take single numbers,
/// and a division by a number just before them becomes a product. Runs on channels-last form, with constants
/// folded, and leaves more to fold.
void fold_scales(Module& module);

}  // namespace relay::compiler
