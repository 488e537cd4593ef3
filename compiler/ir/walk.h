#pragma once

#include <functional>

#include "compiler/ir/core_op.h"
#include "compiler/ir/module.h"

namespace relay::compiler {

/// Calls `visit` on each block directly inside the binding: branches, clauses, or a closure's body.
void for_each_block(const Binding& binding, const std::function<void(const Block&)>& visit);
void for_each_block(Binding& binding, const std::function<void(Block&)>& visit);

/// Calls `visit` on every binding in the block and below, each before those inside it.
void for_each_binding(const Block& block, const std::function<void(const Binding&)>& visit);
void for_each_binding(Block& block, const std::function<void(Binding&)>& visit);

void for_each_variable(const Pattern& pattern, const std::function<void(Value)>& visit);

/// How often each value is an argument or a block's result.
std::vector<int> count_uses(const Function& function);

/// Appends the symbols that must be defined for the binding itself (not its blocks) to run: those in its
/// node, and for an operator or a kernel, those in the shapes of its arguments and results.
void collect_used_symbols(const Function& function, const Binding& binding, std::vector<Dim>& symbols);

/// The symbol that an AxisLength or a ScalarValue defines, or null.
const Dim* defined_symbol(const Binding& binding);

/// The call, if the binding calls the operator; else null.
const node::OpCall* as_op(const Binding& binding, CoreOp op);

}  // namespace relay::compiler
