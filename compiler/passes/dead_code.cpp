#include "compiler/passes/dead_code.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/ir/walk.h"

namespace relay::compiler {
namespace {

/// A call counts, since it may write a reference, fail, or never return.
bool has_effect(const Binding& binding) {
  if (binding.as<node::Lambda>() != nullptr) return false;
  if (const auto* match = binding.as<node::Match>(); match != nullptr && !match->complete) return true;
  bool inside = false;
  for_each_block(binding, [&](const Block& block) {
    inside = inside || std::ranges::any_of(block.bindings, has_effect);
  });
  return inside || binding.as<node::Call>() || binding.as<node::Apply>() || binding.as<node::RefWrite>() ||
         binding.as<node::Check>() || binding.as<node::Fail>() || binding.as<node::RandomKey>() ||
         binding.as<node::Print>();
}

class Sweeper {
 public:
  explicit Sweeper(Function& function) : function_(function), live_(function.values.size()) {}

  void sweep(Block& block) {
    use(block.result);
    std::vector<Binding> kept;
    for (size_t i = block.bindings.size(); i-- > 0;) {
      Binding& binding = block.bindings[i];
      if (!is_needed(binding)) continue;
      for_each_block(binding, [&](Block& inner) { sweep(inner); });
      for (const Value arg : binding.args) use(arg);
      std::vector<Dim> symbols;
      collect_used_symbols(function_, binding, symbols);
      if (const auto* lambda = binding.as<node::Lambda>()) {
        for (const Parameter& parameter : lambda->parameters) collect_symbols(parameter.type, symbols);
        collect_symbols(lambda->result_type, symbols);
      }
      live_symbols_.insert(symbols.begin(), symbols.end());
      kept.push_back(std::move(binding));
    }
    std::ranges::reverse(kept);
    block.bindings = std::move(kept);
  }

 private:
  /// The symbols in a live value's type stay defined, so that the function can be rebuilt.
  void use(Value value) {
    if (live_[value.id]) return;
    live_[value.id] = true;
    std::vector<Dim> symbols;
    collect_symbols(function_.type_of(value), symbols);
    live_symbols_.insert(symbols.begin(), symbols.end());
  }

  bool is_needed(const Binding& binding) const {
    if (const Dim* symbol = defined_symbol(binding)) return live_symbols_.contains(*symbol);
    return (binding.result && live_[binding.result.id]) || has_effect(binding);
  }

  Function& function_;
  std::vector<bool> live_;
  std::unordered_set<Dim, Dim::Hash> live_symbols_;
};

}  // namespace

void eliminate_dead_code(Module& module) {
  for (Function& function : module.functions) Sweeper(function).sweep(function.body);
}

}  // namespace relay::compiler
