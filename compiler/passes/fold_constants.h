#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Evaluates the operators whose inputs are all constants, unless that would make the file much larger.
void fold_constants(Module& module);

}  // namespace relay::compiler
