#include "compiler/text/graph.h"

#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/support/limits.h"

namespace relay::compiler::text {

Value Graph::add(Binding binding, std::vector<Body> bodies) {
  if (!binding.result) binding.result = function_.add_value();
  const Value value = binding.result;
  items_.resize(function_.values.size());
  items_[value.id] = {.binding = std::move(binding), .bodies = std::move(bodies), .is_expression = true};
  order_.push_back(value);
  return value;
}

Block Graph::schedule(const Body& body) && {
  items_.resize(function_.values.size());
  scopes_.push_back({.parent = -1, .depth = 0});
  place_body(body, 0, function_.location);
  // In this order, all the users of an expression have their places before it is given its own.
  for (auto value = order_.rbegin(); value != order_.rend(); ++value) {
    if (items_[value->id].scope >= 0) place(items_[value->id]);
  }
  emit_needs_of(body);
  scopes_[0].block.result = body.result;
  return std::move(scopes_[0].block);
}

void Graph::place(Item& item) {
  const Location& location = item.binding.location;
  for (const Value arg : item.binding.args) note_use(arg, item.scope, location);
  item.first_inner_scope = static_cast<int>(scopes_.size());
  for (const Body& body : item.bodies) {
    if (item.binding.as<node::Alias>()) {
      place_body(body, item.scope, location);
      continue;
    }
    const int depth = scopes_[item.scope].depth + 1;
    if (depth > kMaxNesting) {
      fail_at(location,
              "this is nested more than {} deep, once shared nodes have moved to their uses\n"
              "name the inner parts with let",
              kMaxNesting);
    }
    scopes_.push_back({item.scope, depth});
    place_body(body, static_cast<int>(scopes_.size()) - 1, location);
  }
}

void Graph::place_body(const Body& body, int scope, const Location& user) {
  for (const auto* values : {&body.variables, &body.statements}) {
    for (const Value value : *values) {
      // A shared node that was written in here may be used, and so be placed, further out.
      const int earlier_uses = std::exchange(items_[value.id].scope, scope);
      items_[value.id].fixed = true;
      if (earlier_uses >= 0) note_use(value, earlier_uses, user);
    }
  }
  note_use(body.result, scope, user);
}

void Graph::note_use(Value value, int scope, const Location& user) {
  Item& item = items_[value.id];
  int common = item.scope < 0 ? scope : item.scope;
  while (common != scope) {
    int& deeper = scopes_[common].depth > scopes_[scope].depth ? common : scope;
    deeper = scopes_[deeper].parent;
  }
  if (item.fixed && common != item.scope) {
    fail_at(user, "a shared node that needs %{} is used where that variable is not in scope",
            function_.values[value.id].name);
  }
  item.scope = common;
}

void Graph::emit_needs_of(const Body& body) {
  struct Step {
    Value value;
    bool needs_are_met;
  };
  std::vector<Step> stack;
  const auto push = [&](const std::vector<Value>& values) {
    for (auto value = values.rbegin(); value != values.rend(); ++value) stack.push_back({*value, false});
  };
  const auto push_body = [&](const Body& inner) {
    stack.push_back({inner.result, false});
    push(inner.statements);
  };
  for (push_body(body); !stack.empty();) {
    const Step step = stack.back();
    stack.pop_back();
    Item& item = items_[step.value.id];
    if (step.needs_are_met) {
      emit(item);
    } else if (item.is_expression && !std::exchange(item.visited, true)) {
      stack.push_back({step.value, true});
      for (auto inner = item.bodies.rbegin(); inner != item.bodies.rend(); ++inner) push_body(*inner);
      push(item.binding.args);
    }
  }
}

void Graph::emit(Item& item) {
  Binding& binding = item.binding;
  if (binding.as<node::Alias>() && !item.bodies.empty()) binding.args = {item.bodies[0].result};
  int index = 0;
  for_each_block(binding, [&](Block& block) {
    block = std::move(scopes_[item.first_inner_scope + index].block);
    block.result = item.bodies[index++].result;
  });
  if (defined_symbol(binding) || binding.as<node::Check>()) binding.result = {};
  scopes_[item.scope].block.bindings.push_back(std::move(binding));
}

}  // namespace relay::compiler::text
