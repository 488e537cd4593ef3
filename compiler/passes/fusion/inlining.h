#pragma once

#include <span>

#include "compiler/passes/fusion/group.h"

namespace relay::compiler::fusion {

/// Replaces the loads of `value` in the kernels that read it with its rule, if that is cheaper than storing
/// it. Returns whether it did.
bool inline_if_cheaper(const Graph& graph, Value value, std::span<Group* const> readers);

}  // namespace relay::compiler::fusion
