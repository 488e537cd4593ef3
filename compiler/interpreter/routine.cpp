#include "compiler/interpreter/routine.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"

namespace relay::compiler {
namespace {

/// A value's id, or a symbol's with its bits flipped.
using Name = int64_t;

Name name_of(const Dim& symbol) { return ~static_cast<Name>(symbol.atom()->id); }

/// Links one routine from its end to its start, so the first use that it meets of a name is the last to run.
class Linker {
 public:
  Linker(Routines& routines, const Function& function, Routine& routine)
      : routines_(routines), function_(function), routine_(routine) {}

  /// Gives the names that the body takes from around it.
  std::vector<Name> link(const Block& body, Value self) {
    for (const Parameter& parameter : routine_.parameters) slot_of(parameter.value.id);
    routine_.first = link_block(body, 0, nullptr);
    for (const Parameter& parameter : routine_.parameters) define(parameter.value.id);
    if (self && live_[slot_of(self.id)]) routine_.self = define(self.id);
    routine_.slot_count = static_cast<int>(names_.size());
    std::vector<Name> captured;
    for (int slot = 0; slot < routine_.slot_count; ++slot) {
      if (!live_[slot]) continue;
      routine_.captures.push_back(slot);
      captured.push_back(names_[slot]);
    }
    return captured;
  }

 private:
  int slot_of(Name name) {
    const auto [entry, added] = slots_.try_emplace(name, names_.size());
    if (added) {
      names_.push_back(name);
      live_.push_back(false);
    }
    return entry->second;
  }

  int define(Name name) {
    const int slot = slot_of(name);
    live_[slot] = false;
    return slot;
  }

  Operand use(Name name) {
    const int slot = slot_of(name);
    if (live_[slot]) return {slot, false};
    live_[slot] = true;
    became_live_.push_back(slot);
    return {slot, true};
  }

  const Step* link_block(const Block& block, int result, const Step* next) {
    static const Binding pass_on = {.node = node::Alias{}};
    std::span<const Binding> bindings = block.bindings;
    while (!bindings.empty() && bindings.back().as<node::AxisLength>() != nullptr) {
      bindings = bindings.first(bindings.size() - 1);
    }
    if (!bindings.empty() && bindings.back().result == block.result) {
      next = link_binding(bindings.back(), result, next);
      bindings = bindings.first(bindings.size() - 1);
    } else {
      next = &routines_.steps.emplace_back(Step{.function = &function_,
                                                .binding = &pass_on,
                                                .operands = {use(block.result.id)},
                                                .result = result,
                                                .next = next});
    }
    for (auto binding = bindings.rbegin(); binding != bindings.rend(); ++binding) {
      const Dim* symbol = defined_symbol(*binding);
      next = link_binding(*binding,
                          define(symbol != nullptr ? name_of(*symbol)
                                 : binding->result ? binding->result.id
                                                   : kNothing),
                          next);
    }
    return next;
  }

  const Step* link_binding(const Binding& binding, int result, const Step* next) {
    Step& step = routines_.steps.emplace_back(
        Step{.function = &function_, .binding = &binding, .result = result, .next = next});
    std::vector<Name> names;
    if (const auto* lambda = binding.as<node::Lambda>()) {
      Routine& inner = routines_.all.emplace_back(Routine{.parameters = lambda->parameters});
      names = Linker(routines_, function_, inner).link(lambda->body, binding.result);
      step.closure = &inner;
    } else {
      link_arms(step);
    }
    if (const auto* call = binding.as<node::OpCall>()) {
      collect_symbols(call->attrs, step.symbols);
      step.fingerprint = fingerprint_of(call->attrs).add(call->op->name);
    } else if (const auto* kernel = binding.as<node::CallTir>()) {
      for (const Dim& size : kernel->sizes) collect_symbols(size, step.symbols);
    } else {
      collect_used_symbols(function_, binding, step.symbols);
    }
    for (const Value arg : binding.args) names.push_back(arg.id);
    for (const Dim& symbol : step.symbols) names.push_back(name_of(symbol));
    step.operands.resize(names.size());
    for (size_t i = names.size(); i-- > 0;) step.operands[i] = use(names[i]);
    return &step;
  }

  void link_arms(Step& step) {
    const auto* match = step.binding->as<node::Match>();
    const size_t mark = became_live_.size();
    std::vector<Name> used;
    for_each_block(*step.binding, [&](const Block& block) {
      Arm arm = {.first = link_block(block, step.result, step.next)};
      if (match != nullptr) {
        for_each_variable(match->clauses[step.arms.size()].pattern,
                          [&](Value variable) { arm.variables.push_back(define(variable.id)); });
      }
      step.arms.push_back(std::move(arm));
      // Only one arm runs, so each has its own last uses.
      for (; became_live_.size() > mark; became_live_.pop_back()) {
        if (live_[became_live_.back()]) used.push_back(names_[became_live_.back()]);
        live_[became_live_.back()] = false;
      }
    });
    for (const Name name : used) use(name);
  }

  /// Where a binding without a result leaves nothing.
  static constexpr Name kNothing = INT64_MAX;

  Routines& routines_;
  const Function& function_;
  Routine& routine_;
  std::unordered_map<Name, int> slots_;
  std::vector<Name> names_;
  /// By slot: whether a later step reads it.
  std::vector<bool> live_;
  std::vector<int> became_live_;
};

}  // namespace

Routines::Routines(const Module& module) {
  for (const Function& function : module.functions) all.push_back({.parameters = function.parameters});
  for (size_t i = 0; i < module.functions.size(); ++i) {
    ensure(Linker(*this, module.functions[i], all[i]).link(module.functions[i].body, {}).empty(),
           "a function uses a value or a size that it does not define");
  }
}

}  // namespace relay::compiler
