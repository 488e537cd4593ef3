#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Evaluates the operators whose inputs are all known, unless the result would take more bytes than the
/// constants that it comes from. Transposes, reshapes and slices of a narrow constant are done in its narrow
/// form. A contraction's known operand always ends as a constant, or as a narrow one that it can pack.
void fold_constants(Module& module);

}  // namespace relay::compiler
