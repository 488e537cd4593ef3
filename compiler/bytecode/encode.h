#pragma once

#include "compiler/bytecode/draft.h"
#include "compiler/bytecode/program_tables.h"

namespace relay::compiler::bytecode {

/// Gives the temporaries registers, and assembles the function, which is draft number `self`. A last use
/// moves its object or is followed by a drop, and a tail call of the function itself becomes a loop. Runs
/// after mark_last_uses.
FunctionInfo encode(const DraftFunction& function, int self, ProgramTables& tables);

}  // namespace relay::compiler::bytecode
