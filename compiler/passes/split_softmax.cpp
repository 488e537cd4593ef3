#include "compiler/passes/split_softmax.h"

#include "compiler/ir/core.h"
#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

bool is_strided_softmax(const Function& function, const Binding& binding) {
  const node::OpCall* call = as_op(binding, CoreOp::Softmax);
  if (call == nullptr) return false;
  const Shape& shape = function.type_of(binding.result).as<TensorType>()->shape;
  const int axis = normalize_axis(call->attrs.integer("axis"), static_cast<int>(shape.size()));
  return product(std::span(shape).subspan(axis + 1)) != 1;
}

class Splitter : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    if (!is_strided_softmax(source, binding)) return copy(binding, args);
    const core::Axes axes = {attrs_of(binding).integer("axis")};
    const Value powers =
        b.call("exp", {b.call("subtract", {args[0], core::reduce(b, args[0], "max", axes, true)})});
    return b.call("divide", {powers, core::reduce(b, powers, "sum", axes, true)});
  }
};

}  // namespace

void split_strided_softmax(Module& module) { rewrite_module<Splitter>(module, is_strided_softmax); }

}  // namespace relay::compiler
