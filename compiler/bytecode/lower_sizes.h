#pragma once

#include "compiler/bytecode/draft.h"

namespace relay::compiler::bytecode {

/// Computes each symbolic size with scalar instructions, once, where it is first needed.
void lower_sizes(DraftFunction& function);

}  // namespace relay::compiler::bytecode
