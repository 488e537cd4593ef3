#include "compiler/passes/check_slices.h"

#include "compiler/ir/walk.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

/// One that a decomposition made has that operator as its origin.
bool is_written_slice(const Function&, const Binding& binding) {
  const node::OpCall* call = as_op(binding, CoreOp::Slice);
  return call != nullptr && binding.origin == call->op;
}

class SliceChecker : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    if (!is_written_slice(source, binding)) return copy(binding, args);
    const Attrs attrs = substitute(attrs_of(binding), symbols());
    const Shape begin = attrs.dims("begin");
    const Shape step = attrs.dims("step");
    const Shape shape = attrs.dims("shape");
    const Shape& input = b.shape(args[0]);
    for (size_t axis = 0; axis < input.size(); ++axis) {
      const auto is_inside = [&](const Dim& index) { return index >= 0 && index < input[axis]; };
      const Dim last = begin[axis] + (shape[axis] - 1) * step[axis];
      b.require(shape[axis] < 1 || (is_inside(begin[axis]) && is_inside(last)),
                "cannot take {} from {} of {}", shape, begin, input);
    }
    return copy(binding, args);
  }
};

}  // namespace

void check_written_slices(Module& module) { rewrite_module<SliceChecker>(module, is_written_slice); }

}  // namespace relay::compiler
