#pragma once

#include "compiler/bytecode/draft.h"

namespace relay::compiler::bytecode {

/// Spares the copies that an `unshare` would make, or test for, needlessly. It goes if its tensor is a new
/// one that only kernels have seen, and becomes `ref_unshare` if the updated tensor goes straight to a
/// reference. Runs before memory planning, which can then keep such a new tensor in the arena.
void plan_updates(DraftFunction& function);

}  // namespace relay::compiler::bytecode
