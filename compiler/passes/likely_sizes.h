#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Where two unknown sizes broadcast together, either could be 1, and that doubt keeps operators from fusing.
/// They are nearly always equal, as a mask's length is to the cache's plus the input's. This gives each
/// function with heavy operators a second body for that case, and a test of its arguments that picks one.
void specialize_on_likely_sizes(Module& module);

}  // namespace relay::compiler
