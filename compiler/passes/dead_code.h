#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Removes bindings that have no effect and whose results nothing uses.
void eliminate_dead_code(Module& module);

}  // namespace relay::compiler
