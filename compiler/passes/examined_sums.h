#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Sets `sums_are_examined` on each convolution of a lowered module whose last bits the program can tell: its
/// result reaches a comparison, a rounding, a sort, a root, a logarithm or a divisor before any other
/// contraction has mixed it. Such a convolution must treat equal windows alike, so it is summed term by term.
void mark_examined_sums(Module& module);

}  // namespace relay::compiler
