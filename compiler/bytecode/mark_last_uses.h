#pragma once

#include "compiler/bytecode/draft.h"

namespace relay::compiler::bytecode {

/// Finds where each temporary dies: sets `is_last` on its last read on each path, or on its destination if
/// nothing reads it, and lists in each arm, and in the function's code, those that are dead on entry.
void mark_last_uses(DraftFunction& function);

}  // namespace relay::compiler::bytecode
