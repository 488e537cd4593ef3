#include "compiler/passes/cache_layout.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/core.h"
#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

/// A parameter that `concat` extends along `axis`, and that the loop then passes on in its place.
struct Cache {
  size_t parameter;
  Value concat;
  int axis;
};

core::Axes axis_first(int axis, int rank) {
  core::Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  return axes;
}

Shape with_axis_first(Shape shape, int axis) {
  std::rotate(shape.begin(), shape.begin() + axis, shape.begin() + axis + 1);
  return shape;
}

Value move_first(Builder& b, Value x, int axis) { return core::transpose(b, x, axis_first(axis, b.rank(x))); }

Value move_back(Builder& b, Value x, int axis) {
  core::Axes axes = axis_first(0, b.rank(x));
  std::rotate(axes.begin(), axes.begin() + 1, axes.begin() + axis + 1);
  return core::transpose(b, x, axes);
}

std::vector<Cache> find_caches(const Function& function, FunctionId id) {
  std::vector<const Binding*> makers(function.values.size());
  std::vector<Cache> caches;
  const auto shape_of = [&](Value value) { return function.type_of(value).as<TensorType>()->shape; };
  for_each_binding(function.body, [&](const Binding& binding) {
    if (binding.result) makers[binding.result.id] = &binding;
    const auto* call = binding.as<node::Call>();
    for (size_t i = 0; call != nullptr && call->function == id && i < binding.args.size(); ++i) {
      const Binding* concat = makers[binding.args[i].id];
      if (concat == nullptr || as_op(*concat, CoreOp::Concat) == nullptr || concat->args.size() != 2)
        continue;
      Shape shape = shape_of(concat->args[0]);
      const int axis = normalize_axis(attrs_of(*concat).integer("axis"), static_cast<int>(shape.size()));
      Value old = concat->args[0];
      while (makers[old.id] != nullptr && as_op(*makers[old.id], CoreOp::Reshape) != nullptr)
        old = makers[old.id]->args[0];
      if (old != function.parameters[i].value || shape_of(old).size() != shape.size()) continue;
      // Reshapes may only have renamed the growing size.
      shape[axis] = shape_of(old)[axis];
      const bool seen = std::ranges::find(caches, i, &Cache::parameter) != caches.end();
      if (!seen && shape == shape_of(old) && product(std::span(shape).first(axis)) != 1)
        caches.push_back({i, concat->result, axis});
    }
  });
  return caches;
}

Value call_loop(Builder& b, FunctionId loop, Values args, std::span<const Cache> caches) {
  for (const Cache& cache : caches) args[cache.parameter] = move_first(b, args[cache.parameter], cache.axis);
  return b.call_function(loop, std::move(args));
}

/// Copies a function into its form that carries the caches transposed.
class LoopRewriter : public Rewriter {
 public:
  LoopRewriter(const Function& source, Builder& builder, FunctionId original, FunctionId loop,
               std::span<const Cache> caches)
      : Rewriter(source, builder), original_(original), loop_(loop), caches_(caches) {}

  Function rewrite_loop() {
    const Function& signature = b.module().functions[loop_];
    b.set_location(source.location);
    for (const Parameter& parameter : signature.parameters) {
      carried_.push_back(b.parameter(parameter.type, source.values[parameter.value.id].name));
    }
    Values args = carried_;
    for (const Cache& cache : caches_)
      args[cache.parameter] = move_back(b, args[cache.parameter], cache.axis);
    Function function = b.finish(signature.name, rewrite_body(args), source.result_type);
    function.location = source.location;
    return function;
  }

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    if (const auto* call = binding.as<node::Call>(); call != nullptr && call->function == original_) {
      return call_loop(b, loop_, args, caches_);
    }
    const auto cache = std::ranges::find(caches_, binding.result, &Cache::concat);
    if (cache == caches_.end()) return copy(binding, args);
    const Value old =
        core::reshape(b, carried_[cache->parameter], with_axis_first(b.shape(args[0]), cache->axis));
    return move_back(b, core::concat(b, {old, move_first(b, args[1], cache->axis)}, 0), cache->axis);
  }

  FunctionId original_;
  FunctionId loop_;
  std::span<const Cache> caches_;
  Values carried_;
};

}  // namespace

void grow_caches_outermost(Module& module) {
  const auto count = static_cast<FunctionId>(module.functions.size());
  for (FunctionId id = 0; id < count; ++id) {
    const std::vector<Cache> caches = find_caches(module.functions[id], id);
    if (caches.empty()) continue;
    const auto loop = static_cast<FunctionId>(module.functions.size());
    Function signature = {module.functions[id].name, module.functions[id].parameters,
                          module.functions[id].result_type};
    while (module.find_function(signature.name)) signature.name += "_loop";
    for (const Cache& cache : caches) {
      Type& type = signature.parameters[cache.parameter].type;
      type =
          TensorType{type.as<TensorType>()->dtype, with_axis_first(type.as<TensorType>()->shape, cache.axis)};
    }
    module.functions.push_back(std::move(signature));

    Builder loop_builder(module);
    Function rewritten = LoopRewriter(module.functions[id], loop_builder, id, loop, caches).rewrite_loop();
    module.functions[loop] = std::move(rewritten);
    Builder b(module);
    rewritten = Rewriter(module.functions[id], b).rewrite_function([&](const Values& args) {
      return call_loop(b, loop, args, caches);
    });
    module.functions[id] = std::move(rewritten);
  }
}

}  // namespace relay::compiler
