#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Moves an average pool before the pointwise convolution that feeds it, which then has fewer pixels to
/// multiply. Runs on channels-last form, with constants folded.
void pool_before_convolving(Module& module);

}  // namespace relay::compiler
