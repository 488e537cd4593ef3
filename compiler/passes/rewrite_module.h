#pragma once

#include "compiler/ir/core_op.h"
#include "compiler/ir/rewriter.h"

namespace relay::compiler {

using BindingTest = std::function<bool(const Function& function, const Binding& binding)>;

bool has_binding(const Function& function, const BindingTest& test);

/// Calls `visit` on each mention of a global function, as a callee or as a closure; it may change them.
void for_each_callee(Function& function, const std::function<void(FunctionId&)>& visit);

/// Replaces each function by what a `Pass`, a kind of Rewriter, makes of it. Rebuilding costs as much as type
/// inference, so a function with no binding that `concerns` the pass is left as it is. Each
/// `Pass` is also given `shared`.
template <typename Pass, typename... Shared>
void rewrite_module(Module& module, const BindingTest& concerns, Shared&... shared) {
  for (Function& function : module.functions) {
    if (!has_binding(function, concerns)) continue;
    Builder builder(module);
    Function rewritten = Pass(function, builder, shared...).rewrite_function();
    function = std::move(rewritten);
  }
}

/// Whether the binding is a matrix product or a convolution.
bool is_heavy_call(const Function& function, const Binding& binding);

/// Whether each element of the result depends on the operands at that place alone. Unlike the operators that
/// are `is_elementwise`, `quantize` and `dequantize` may take a vector along an axis, or a value for each
/// block.
bool acts_on_each_element(const Op& op, const Attrs& attrs);

/// The call that made `value`, if it is of the operator `op`; else null.
const Binding* made_by(const Builder& b, Value value, CoreOp op);

/// The attributes of a binding that calls an operator.
const Attrs& attrs_of(const Binding& call);

}  // namespace relay::compiler
