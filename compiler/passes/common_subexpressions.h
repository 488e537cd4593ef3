#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Computes equal constants and equal operator calls once. Leaves the others for dead code elimination.
void share_common_subexpressions(Module& module);

}  // namespace relay::compiler
