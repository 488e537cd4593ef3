#pragma once

#include "compiler/bytecode/draft.h"

namespace relay::compiler::bytecode {

/// Moves into the arena each tensor that only kernels and element accesses see, within one region: a run of
/// instructions without a call or a branch that needs the arena itself. Tensors whose lives do not overlap
/// share memory. Runs before lower_sizes, since it compares and adds symbolic sizes.
void plan_memory(DraftFunction& function);

}  // namespace relay::compiler::bytecode
