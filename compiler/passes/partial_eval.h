#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Does at compile time what is known then, in a typed module: calls of known closures, matches on known
/// constructors, and reads of references whose content is known. Inlines functions that are small or used
/// once, unrolls short recursions, and copies a recursive function for the constants and closures that it
/// only passes on. Effects keep their order, and exported functions their signatures. Unused functions and
/// some dead bindings are left for later passes.
void partial_evaluate(Module& module);

}  // namespace relay::compiler
