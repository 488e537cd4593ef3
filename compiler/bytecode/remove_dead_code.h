#pragma once

#include "compiler/bytecode/draft.h"

namespace relay::compiler::bytecode {

/// Removes the instructions without effects whose results nothing reads.
/// Runs after lower_sizes, which shows which axis lengths are used.
void remove_dead_code(DraftFunction& function);

}  // namespace relay::compiler::bytecode
