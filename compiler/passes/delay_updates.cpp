#include "compiler/passes/delay_updates.h"

#include <algorithm>
#include <iterator>

#include "compiler/ir/walk.h"
#include "compiler/passes/updates.h"

namespace relay::compiler {
namespace {

/// Whether it has no blocks, and no effect but perhaps to fail.
bool only_computes(const Binding& binding) {
  return binding.as<node::OpCall>() || binding.as<node::CallTir>() || binding.as<node::Constant>() ||
         binding.as<node::Tuple>() || binding.as<node::Project>() || binding.as<node::Construct>() ||
         binding.as<node::Check>() || defined_symbol(binding) != nullptr;
}

class UpdateDelayer {
 public:
  explicit UpdateDelayer(const Function& function)
      : function_(function), is_delayed_(function.values.size()) {}

  void delay(Block& block) {
    std::vector<Binding> ordered;
    std::vector<Binding> delayed;
    const auto catch_up = [&] {
      for (const Binding& binding : delayed) is_delayed_[binding.result.id] = false;
      std::ranges::move(delayed, std::back_inserter(ordered));
      delayed.clear();
    };
    for (Binding& binding : block.bindings) {
      const bool uses_delayed =
          std::ranges::any_of(binding.args, [&](Value arg) { return is_delayed_[arg.id]; });
      const bool follows = uses_delayed && only_repackages(binding);
      if (!only_computes(binding) || (uses_delayed && !follows)) catch_up();
      for_each_block(binding, [&](Block& inner) { delay(inner); });
      const bool waits = follows || !updated_arguments(function_, binding).empty();
      if (waits) is_delayed_[binding.result.id] = true;
      (waits ? delayed : ordered).push_back(std::move(binding));
    }
    catch_up();
    block.bindings = std::move(ordered);
  }

 private:
  /// These wait with the update whose result they take.
  static bool only_repackages(const Binding& binding) {
    return binding.as<node::Project>() || binding.as<node::Tuple>() || as_op(binding, CoreOp::Reshape);
  }

  const Function& function_;
  std::vector<bool> is_delayed_;
};

}  // namespace

void delay_updates(Module& module) {
  for (Function& function : module.functions) UpdateDelayer(function).delay(function.body);
}

}  // namespace relay::compiler
