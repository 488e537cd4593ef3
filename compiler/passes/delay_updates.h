#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Moves each update past the operators after it that do not need its result. Those that read the old tensor
/// are then done with it, and it can be updated in place.
void delay_updates(Module& module);

}  // namespace relay::compiler
