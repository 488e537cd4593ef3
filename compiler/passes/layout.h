#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Moves transposes later, through the operators that do not care, until they cancel. Spatial operators reach
/// channels-last form by a transpose on each side, so a whole network ends up in that form.
void choose_layouts(Module& module);

}  // namespace relay::compiler
