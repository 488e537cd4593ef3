#include "compiler/passes/partial_eval.h"

#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/partial_eval/evaluator.h"

namespace relay::compiler {
namespace {

// Fuel grows with the module, which keeps the pass linear and lets a large function be inlined.
constexpr int64_t kFuelPerBinding = 4;
constexpr int64_t kFirstCopies = 20'000;
constexpr int64_t kFirstTrials = 50'000;
constexpr int64_t kFuelPerFunction = 16;

/// Drops the writes to references that nothing reads or passes on, and so leaves those references dead.
void remove_unread_writes(Function& function) {
  std::vector<int> uses = count_uses(function);
  std::vector<bool> is_new(uses.size());
  for_each_binding(function.body, [&](const Binding& binding) {
    if (binding.as<node::RefNew>() != nullptr) is_new[binding.result.id] = true;
    if (binding.as<node::RefWrite>() != nullptr) --uses[binding.args[0].id];
  });
  for_each_binding(function.body, [&](Binding& binding) {
    if (binding.as<node::RefWrite>() == nullptr || !is_new[binding.args[0].id] ||
        uses[binding.args[0].id] > 0)
      return;
    binding.node = node::Tuple{};
    binding.args.clear();
  });
}

/// The exported functions, and those that they still call, evaluated.
std::vector<std::pair<FunctionId, Function>> evaluate_reached(const Module& module) {
  partial_eval::CodeTable codes(module);
  partial_eval::Fuel fuel = {kFirstCopies, kFirstTrials};
  const auto refuel = [&](FunctionId function) {
    const int64_t added = kFuelPerBinding * codes.of(function).size + kFuelPerFunction;
    fuel.copies += added;
    fuel.trials += added;
  };

  std::vector<FunctionId> pending;
  std::vector<bool> is_reached(module.functions.size());
  const auto reach = [&](FunctionId function) {
    if (!is_reached[function]) pending.push_back(function);
    is_reached[function] = true;
  };
  for (FunctionId function = 0; function < std::ssize(module.functions); ++function) {
    refuel(function);
    if (module.functions[function].exported) reach(function);
  }
  // The fuel goes first to @main, and to what it calls.
  std::ranges::stable_partition(
      pending, [&](FunctionId function) { return module.functions[function].name != "main"; });

  std::vector<std::pair<FunctionId, Function>> evaluated;
  while (!pending.empty()) {
    const FunctionId function = pending.back();
    pending.pop_back();
    refuel(function);
    evaluated.emplace_back(function,
                           partial_eval::Evaluator(module, codes, fuel).evaluate_function(function));
    std::ranges::for_each(partial_eval::callees_of(evaluated.back().second), reach);
  }
  return evaluated;
}

}  // namespace

void partial_evaluate(Module& module) {
  for (auto& [id, function] : evaluate_reached(module)) module.functions[id] = std::move(function);
  eliminate_dead_code(module);
  std::ranges::for_each(module.functions, remove_unread_writes);
}

}  // namespace relay::compiler
