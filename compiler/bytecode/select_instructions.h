#pragma once

#include "compiler/bytecode/draft.h"
#include "compiler/bytecode/signatures.h"

namespace relay::compiler::bytecode {

/// Drafts each function of a lowered module, at its own position, and after them each closure as a function
/// that takes its captures after its parameters. A call of a known closure is a plain call, so one that does
/// not escape is never made. Every kernel's outputs are allocated just before it.
std::vector<DraftFunction> select_instructions(const Module& module, SignatureBuilder& signatures);

}  // namespace relay::compiler::bytecode
