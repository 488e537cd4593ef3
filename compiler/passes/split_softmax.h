#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Spells out each softmax that is not along the last axis as reductions and elementwise operators. As one
/// map it would repeat its reductions for every element, so this runs at every level, before lowering.
void split_strided_softmax(Module& module);

}  // namespace relay::compiler
