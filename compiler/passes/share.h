#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Computes equal constants and equal operator calls once. Leaves the others for dead code elimination.
void share_common_subexpressions(Module& module);

/// Constants with the same identity are equal, for as long as both live.
Fingerprint identity_of(const NDArray& constant);

}  // namespace relay::compiler
