#pragma once

#include "compiler/bytecode/draft.h"

namespace relay::compiler::bytecode {

/// Makes each call in tail position reuse its caller's frame, has the arms of a last branch return by
/// themselves, and removes the code after a failure.
/// Runs after remove_dead_code: an unused read of a result's shape would take a call out of tail position.
void mark_tail_calls(DraftFunction& function);

}  // namespace relay::compiler::bytecode
