#include "compiler/passes/partial_eval/code.h"

#include <algorithm>

#include "compiler/ir/walk.h"

namespace relay::compiler::partial_eval {
namespace {

constexpr int64_t kSmallSize = 48;

/// The strongly connected components of the call graph, callees first, by Tarjan's method.
std::vector<std::vector<FunctionId>> recursion_groups(const std::vector<std::vector<FunctionId>>& callees) {
  constexpr size_t kUnseen = SIZE_MAX - 1;
  constexpr size_t kGrouped = SIZE_MAX;
  struct Visit {
    FunctionId function;
    size_t position;
    size_t next_callee = 0;
  };
  std::vector<std::vector<FunctionId>> groups;
  std::vector<FunctionId> open;
  // The earliest position in `open` that each function reaches.
  std::vector<size_t> reach(callees.size(), kUnseen);
  std::vector<Visit> path;
  const auto start = [&](FunctionId function) {
    if (reach[function] != kUnseen) return false;
    path.push_back({function, reach[function] = open.size()});
    open.push_back(function);
    return true;
  };
  for (FunctionId root = 0; root < std::ssize(callees); ++root) {
    for (start(root); !path.empty();) {
      Visit& visit = path.back();
      if (visit.next_callee < callees[visit.function].size()) {
        const FunctionId callee = callees[visit.function][visit.next_callee];
        if (start(callee)) continue;
        reach[visit.function] = std::min(reach[visit.function], reach[callee]);
        ++visit.next_callee;
        continue;
      }
      if (reach[visit.function] == visit.position) {
        groups.emplace_back(open.begin() + static_cast<ptrdiff_t>(visit.position), open.end());
        for (const FunctionId member : groups.back()) reach[member] = kGrouped;
        open.resize(visit.position);
      }
      path.pop_back();
    }
  }
  return groups;
}

/// For each parameter of some code, which of the root's parameters it always is.
using Origins = std::vector<int>;
constexpr int kVaries = -1;

/// Calls `visit` on each call in the code, with the origins of its arguments.
void for_each_call(const Code& code, const Origins& origins,
                   const std::function<void(const Binding&, Origins)>& visit) {
  std::unordered_map<int, int> known;
  for (size_t i = 0; i < origins.size(); ++i) known.emplace(code.parameters[i].value.id, origins[i]);
  const auto origin_of = [&](Value value) { return known.contains(value.id) ? known.at(value.id) : kVaries; };
  const auto rank_of = [&](Value value) { return code.function->type_of(value).as<TensorType>()->rank(); };
  for_each_binding(*code.body, [&](const Binding& binding) {
    // A parameter with named sizes is seen through a reshape. To mistake another for that only wastes a copy.
    if (as_op(binding, CoreOp::Reshape) != nullptr && rank_of(binding.result) == rank_of(binding.args[0])) {
      known.emplace(binding.result.id, origin_of(binding.args[0]));
    }
    const bool applies = binding.as<node::Apply>() != nullptr;
    if (!applies && binding.as<node::Call>() == nullptr) return;
    Origins arguments;
    for (size_t i = applies ? 1 : 0; i < binding.args.size(); ++i)
      arguments.push_back(origin_of(binding.args[i]));
    visit(binding, std::move(arguments));
  });
}

}  // namespace

bool Code::is_always_inlined() const { return !is_recursive && (uses <= 1 || inlined_size <= kSmallSize); }

std::vector<FunctionId> callees_of(const Function& function) {
  std::vector<FunctionId> callees;
  for_each_binding(function.body, [&](const Binding& binding) {
    if (const auto* call = binding.as<node::Call>()) callees.push_back(call->function);
    if (const auto* reference = binding.as<node::FunctionRef>()) callees.push_back(reference->function);
  });
  return callees;
}

const Binding* last_action(const Block& block) {
  const auto last = std::find_if(block.bindings.rbegin(), block.bindings.rend(), [](const Binding& binding) {
    return binding.as<node::AxisLength>() == nullptr;
  });
  return last != block.bindings.rend() && last->result == block.result ? &*last : nullptr;
}

CodeTable::CodeTable(const Module& module) {
  std::vector<std::vector<FunctionId>> callees;
  for (const Function& function : module.functions) {
    functions_.push_back({.function = &function,
                          .parameters = function.parameters,
                          .result_type = function.result_type,
                          .body = &function.body});
    callees.push_back(callees_of(function));
  }
  const auto groups = recursion_groups(callees);
  for (const std::vector<FunctionId>& group : groups) {
    for (const FunctionId member : group) functions_[member].group = &functions_[group[0]];
  }
  for (size_t caller = 0; caller < callees.size(); ++caller) {
    for (const FunctionId callee : callees[caller]) {
      Code& code = functions_[callee];
      if (code.group == functions_[caller].group) {
        code.is_recursive = true;
      } else {
        ++code.uses;
      }
    }
  }
  for (const std::vector<FunctionId>& group : groups) {
    for (const FunctionId member : group) {
      Code& code = functions_[member];
      std::unordered_map<int, Code*> visible;
      measure(code, *code.body, 1, count_uses(*code.function), visible);
    }
  }
}

void CodeTable::measure(Code& code, const Block& block, int nesting, const std::vector<int>& uses,
                        std::unordered_map<int, Code*>& visible) {
  const auto note_use = [&](Value value) {
    // A closure has no group until its body has been measured.
    if (const auto found = visible.find(value.id);
        found != visible.end() && found->second->group == nullptr) {
      found->second->is_recursive = true;
      --found->second->uses;
    }
  };
  code.nesting = std::max(code.nesting, nesting);
  note_use(block.result);
  for (const Binding& binding : block.bindings) {
    ++code.size;
    if (binding.as<node::Constant>() == nullptr && defined_symbol(binding) == nullptr) ++code.inlined_size;
    std::ranges::for_each(binding.args, note_use);

    const Code* callee = nullptr;
    if (const auto* call = binding.as<node::Call>()) callee = &functions_[call->function];
    if (binding.as<node::Apply>() != nullptr && visible.contains(binding.args[0].id))
      callee = visible.at(binding.args[0].id);
    if (callee != nullptr && callee->is_always_inlined()) code.inlined_size += callee->inlined_size;
    code.makes_calls = code.makes_calls || callee != nullptr || binding.as<node::Apply>() != nullptr;

    const auto* lambda = binding.as<node::Lambda>();
    if (lambda == nullptr) {
      for_each_block(binding, [&](const Block& inner) { measure(code, inner, nesting + 1, uses, visible); });
      continue;
    }
    Code& closure = closures_[lambda] = {.function = code.function,
                                         .self = binding.result,
                                         .parameters = lambda->parameters,
                                         .result_type = lambda->result_type,
                                         .body = &lambda->body,
                                         .uses = uses[binding.result.id]};
    visible.emplace(binding.result.id, &closure);
    measure(closure, lambda->body, 1, uses, visible);
    closure.group = &closure;
    code.size += closure.size;
    code.inlined_size += closure.size;
    code.nesting = std::max(code.nesting, nesting + closure.nesting);
  }
}

const std::vector<bool>& CodeTable::invariants(const Code& root) {
  if (const auto known = invariants_.find(&root); known != invariants_.end()) return known->second;

  std::unordered_map<const Code*, Origins> origins;
  Origins& own = origins[&root];
  for (int i = 0; i < std::ssize(root.parameters); ++i) own.push_back(i);
  for (std::vector<const Code*> pending = {&root}; !pending.empty();) {
    const Code& caller = *pending.back();
    pending.pop_back();
    for_each_call(caller, origins.at(&caller), [&](const Binding& binding, Origins arguments) {
      const auto* call = binding.as<node::Call>();
      if (call != nullptr ? functions_[call->function].group != root.group : binding.args[0] != root.self)
        return;
      const Code* callee = call != nullptr ? &functions_[call->function] : &root;
      const auto [known, is_first] = origins.try_emplace(callee, arguments);
      for (size_t i = 0; i < arguments.size(); ++i) {
        if (arguments[i] != known->second[i]) arguments[i] = kVaries;
      }
      if (is_first || arguments != known->second) pending.push_back(callee);
      known->second = std::move(arguments);
    });
  }
  // One walk serves the whole group: what always holds an invariant of the root is one too.
  for (const auto& [member, sources] : origins) {
    std::vector<bool> is_invariant;
    for (const int source : sources) is_invariant.push_back(source != kVaries && own[source] != kVaries);
    invariants_.try_emplace(member, std::move(is_invariant));
  }
  return invariants_.at(&root);
}

}  // namespace relay::compiler::partial_eval
