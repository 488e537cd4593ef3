#include "compiler/passes/drop_unused.h"

#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {

void drop_unused_functions(Module& module) {
  const auto count = static_cast<FunctionId>(module.functions.size());
  std::vector<bool> reached(count);
  std::vector<FunctionId> pending;
  const auto reach = [&](FunctionId id) {
    if (!reached[id]) pending.push_back(id);
    reached[id] = true;
  };
  for (FunctionId id = 0; id < count; ++id) {
    if (module.functions[id].exported) reach(id);
  }
  while (!pending.empty()) {
    Function& next = module.functions[pending.back()];
    pending.pop_back();
    for_each_callee(next, reach);
  }

  std::vector<FunctionId> renumbered(count);
  std::vector<Function> kept;
  for (FunctionId id = 0; id < count; ++id) {
    renumbered[id] = static_cast<FunctionId>(kept.size());
    if (reached[id]) kept.push_back(std::move(module.functions[id]));
  }
  for (Function& function : kept) for_each_callee(function, [&](FunctionId& id) { id = renumbered[id]; });
  module.functions = std::move(kept);
}

}  // namespace relay::compiler
