#pragma once

#include "compiler/bytecode/draft.h"

namespace relay::compiler::bytecode {

/// Drops each check of sizes that follows from the lengths that earlier checks found equal, and makes the
/// others compare two sizes instead of their difference with 0. A small loop spends much of its time on
/// these. Runs before lower_sizes.
void simplify_checks(DraftFunction& function);

}  // namespace relay::compiler::bytecode
