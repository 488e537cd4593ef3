#include "compiler/passes/rewrite_module.h"

#include "compiler/ir/op.h"
#include "compiler/ir/packed_levels.h"
#include "compiler/ir/walk.h"

namespace relay::compiler {

bool has_binding(const Function& function, const BindingTest& test) {
  bool found = false;
  for_each_binding(function.body, [&](const Binding& binding) { found = found || test(function, binding); });
  return found;
}

void for_each_callee(Function& function, const std::function<void(FunctionId&)>& visit) {
  for_each_binding(function.body, [&](Binding& binding) {
    if (auto* call = std::get_if<node::Call>(&binding.node)) visit(call->function);
    if (auto* reference = std::get_if<node::FunctionRef>(&binding.node)) visit(reference->function);
  });
}

bool is_heavy_call(const Function&, const Binding& binding) {
  return as_op(binding, CoreOp::MatMul) != nullptr || as_op(binding, CoreOp::Conv) != nullptr;
}

bool acts_on_each_element(const Op& op, const Attrs& attrs) {
  return op.is_elementwise || (is_op(op, CoreOp::Quantize, CoreOp::Dequantize) && packed_bits(attrs) == 0);
}

const Binding* made_by(const Builder& b, Value value, CoreOp op) {
  const Binding* definition = b.definition(value);
  return definition != nullptr && as_op(*definition, op) != nullptr ? definition : nullptr;
}

const Attrs& attrs_of(const Binding& call) { return std::get<node::OpCall>(call.node).attrs; }

}  // namespace relay::compiler
