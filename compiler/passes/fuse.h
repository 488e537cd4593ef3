#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Turns operators into kernel calls: with `fuse`, as few as pays, and otherwise one for each. Leaves dead
/// bindings behind.
void fuse_into_kernels(Module& module, bool fuse);

}  // namespace relay::compiler
