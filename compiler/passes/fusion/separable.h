#pragma once

#include "compiler/passes/fusion/group.h"

namespace relay::compiler::fusion {

/// Moves a depthwise convolution into the pointwise one that is its only reader, where the tensor between
/// them is too large to stay near the core.
void join_separable_pairs(const Graph& graph, std::vector<Group>& groups);

}  // namespace relay::compiler::fusion
