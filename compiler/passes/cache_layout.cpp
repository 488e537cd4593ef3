#include "compiler/passes/cache_layout.h"

#include <algorithm>

#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/carried_caches.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

/// A parameter that is extended along `axis`, and that the loop then passes on in its place.
struct Cache {
  size_t parameter;
  int axis;
};

/// The binding that makes the value, past reshapes. Of a branch's result, it is that of the first arm's.
const Binding* maker_of(Value& value, const std::vector<const Binding*>& makers) {
  while (const Binding* maker = makers[value.id]) {
    const auto* field = maker->as<node::Project>();
    const Binding* whole = field != nullptr ? makers[maker->args[0].id] : maker;
    const auto* branch = whole != nullptr ? whole->as<node::If>() : nullptr;
    const Binding* tuple = branch != nullptr ? makers[branch->then.result.id] : nullptr;
    if (as_op(*maker, CoreOp::Reshape) != nullptr) {
      value = maker->args[0];
    } else if (branch != nullptr && field == nullptr) {
      value = branch->then.result;
    } else if (tuple != nullptr && tuple->as<node::Tuple>() != nullptr) {
      value = tuple->args[field->index];
    } else {
      return maker;
    }
  }
  return nullptr;
}

std::vector<Cache> find_caches(const Function& function, FunctionId id) {
  std::vector<const Binding*> makers(function.values.size());
  std::vector<Cache> caches;
  const auto shape_of = [&](Value value) { return function.type_of(value).as<TensorType>()->shape; };
  for_each_binding(function.body, [&](const Binding& binding) {
    if (binding.result) makers[binding.result.id] = &binding;
    const auto* call = binding.as<node::Call>();
    for (size_t i = 0; call != nullptr && call->function == id && i < binding.args.size(); ++i) {
      Value passed = binding.args[i];
      const Binding* concat = maker_of(passed, makers);
      if (concat == nullptr || as_op(*concat, CoreOp::Concat) == nullptr || concat->args.size() != 2)
        continue;
      const Shape shape = shape_of(concat->args[0]);
      const int axis = normalize_axis(attrs_of(*concat).integer("axis"), static_cast<int>(shape.size()));
      Value old = concat->args[0];
      maker_of(old, makers);
      if (old != function.parameters[i].value || shape_of(old).size() != shape.size()) continue;
      const bool seen = std::ranges::find(caches, i, &Cache::parameter) != caches.end();
      if (!seen && product(std::span(shape).first(axis)) != 1) caches.push_back({i, axis});
    }
  });
  return caches;
}

Value call_loop(Builder& b, FunctionId loop, Values args, std::span<const Cache> caches,
                CarriedCaches& forms) {
  for (const auto& [parameter, axis] : caches)
    args[parameter] = forms.pack(args[parameter], axis, b.dtype(args[parameter]));
  return b.call_function(loop, std::move(args));
}

/// Copies a function into its form that carries the caches transposed.
class LoopRewriter : public CacheRewriter {
 public:
  LoopRewriter(const Function& source, Builder& builder, CarriedCaches& forms, FunctionId original,
               FunctionId loop, std::span<const Cache> parameters)
      : CacheRewriter(source, builder, forms), original_(original), loop_(loop), parameters_(parameters) {}

  Function rewrite_loop() {
    const Function& signature = b.module().functions[loop_];
    b.set_location(source.location);
    Values args;
    for (const Parameter& parameter : signature.parameters)
      args.push_back(b.parameter(parameter.type, source.values[parameter.value.id].name));
    for (const auto& [parameter, axis] : parameters_)
      args[parameter] = caches.unpack({args[parameter], axis}, b.dtype(args[parameter]));
    Function function = b.finish(signature.name, rewrite_body(args), source.result_type);
    function.location = source.location;
    return function;
  }

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    const auto* call = binding.as<node::Call>();
    if (call == nullptr) return CacheRewriter::rewrite(binding, args);
    // What is worth inlining has been.
    return call->function == original_ ? call_loop(b, loop_, args, parameters_, caches) : copy(binding, args);
  }

  FunctionId original_;
  FunctionId loop_;
  std::span<const Cache> parameters_;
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
    CarriedCaches carried(loop_builder);
    Function rewritten =
        LoopRewriter(module.functions[id], loop_builder, carried, id, loop, caches).rewrite_loop();
    module.functions[loop] = std::move(rewritten);
    Builder b(module);
    CarriedCaches given(b);
    rewritten = Rewriter(module.functions[id], b).rewrite_function([&](const Values& args) {
      return call_loop(b, loop, args, caches, given);
    });
    module.functions[id] = std::move(rewritten);
  }
}

}  // namespace relay::compiler
