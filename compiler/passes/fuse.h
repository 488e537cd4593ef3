#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Turns operators into kernel calls: with `fuse`, as few as pays, and otherwise one for each. Leaves dead
/// bindings behind, and narrow constants as operator calls: see decode_weights.h.
void fuse_into_kernels(Module& module, bool fuse);

}  // namespace relay::compiler
