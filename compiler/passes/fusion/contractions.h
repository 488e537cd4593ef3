#pragma once

#include "compiler/passes/fusion/group.h"

namespace relay::compiler::fusion {

/// A group for each matrix product, convolution and attention in the block that has a generator. With `fuse`,
/// each takes the operators that follow it, and reads its operands through the views that precede it.
/// Marks the members in `taken`, and the operands in `graph`.
std::vector<Group> group_contractions(Graph& graph, const Block& block, bool fuse, std::vector<bool>& taken);

}  // namespace relay::compiler::fusion
