#pragma once

#include <optional>
#include <span>

#include "compiler/bytecode/narrowing.h"
#include "compiler/bytecode/writer.h"

namespace relay::compiler::bytecode {

/// Writes the prelude's @nth or @update as one instruction, and gives its result. Writes nothing for another
/// function, or if the elements that it passes need their sizes checked.
std::optional<Arg> write_list_access(Writer& out, const Module& module, const Function& function,
                                     std::span<const Temp> parameters, const NarrowingChecks& narrowing);

}  // namespace relay::compiler::bytecode
