#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Removes the functions that no exported one reaches, and renumbers the rest.
void drop_unused_functions(Module& module);

}  // namespace relay::compiler
