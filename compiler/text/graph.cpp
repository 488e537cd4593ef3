#include "compiler/text/graph.h"

#include <algorithm>
#include <iterator>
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
  scopes_.emplace_back();
  place_body(body, 0, function_.location);
  // In this order, all the users of an expression have their places before it is given its own.
  for (auto value = order_.rbegin(); value != order_.rend(); ++value) {
    if (items_[value->id].scope >= 0) place(items_[value->id]);
  }
  end_chains_at_shared_values();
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
    const int inner = add_scope(item.scope);
    if (body.is_else_if) scopes_[inner].next_link = body.result;
    place_body(body, inner, location);
  }
}

int Graph::add_scope(int parent) {
  const Scope& above = scopes_[parent];
  const Scope& far = scopes_[above.far_ancestor];
  const bool leaps_are_equal = above.depth - far.depth == far.depth - scopes_[far.far_ancestor].depth;
  scopes_.push_back({parent, leaps_are_equal ? far.far_ancestor : parent, above.depth + 1});
  return static_cast<int>(scopes_.size()) - 1;
}

int Graph::common_scope(int a, int b) const {
  if (scopes_[a].depth < scopes_[b].depth) std::swap(a, b);
  for (const int depth = scopes_[b].depth; scopes_[a].depth > depth;)
    a = scopes_[scopes_[a].far_ancestor].depth >= depth ? scopes_[a].far_ancestor : scopes_[a].parent;
  while (a != b) {
    const auto step =
        scopes_[a].far_ancestor != scopes_[b].far_ancestor ? &Scope::far_ancestor : &Scope::parent;
    a = scopes_[a].*step;
    b = scopes_[b].*step;
  }
  return a;
}

/// What follows an `else` must stay nested in it, to see a value or a size that is defined there.
void Graph::end_chains_at_shared_values() {
  const auto note_use_in = [&](int scope, Value value) {
    if (const int home = items_[value.id].scope; home != scope) scopes_[home].next_link = {};
  };
  for (const Item& item : items_) {
    if (item.scope < 0) continue;
    if (item.fixed) scopes_[item.scope].next_link = {};
    for (const Value arg : item.binding.args) note_use_in(item.scope, arg);
    for (int i = 0; i < std::ssize(item.bodies); ++i)
      note_use_in(item.binding.as<node::Alias>() ? item.scope : item.first_inner_scope + i,
                  item.bodies[i].result);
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
  const int common = item.scope < 0 ? scope : common_scope(item.scope, scope);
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
  if (binding.as<node::If>()) return emit_if(item);
  if (binding.as<node::Alias>() && !item.bodies.empty()) binding.args = {item.bodies[0].result};
  int index = 0;
  for_each_block(binding, [&](Block& block) {
    Scope& inner = scopes_[item.first_inner_scope + index];
    note_height(item, inner.height + 1);
    block = std::move(inner.block);
    block.result = item.bodies[index++].result;
  });
  if (defined_symbol(binding) || binding.as<node::Check>()) binding.result = {};
  scopes_[item.scope].block.bindings.push_back(std::move(binding));
}

void Graph::emit_if(Item& item) {
  Scope& own = scopes_[item.scope];
  Scope& then = scopes_[item.first_inner_scope];
  Scope& otherwise = scopes_[item.first_inner_scope + 1];
  then.block.result = item.bodies[0].result;
  otherwise.block.result = item.bodies[1].result;
  Chain chain = otherwise.next_link ? std::move(otherwise.chain)
                                    : Chain{{}, std::move(otherwise.block), {otherwise.height}};
  chain.links.push_back({{.result = item.binding.args[0]}, std::move(then.block), item.binding.location});
  chain.heights.push_back(then.height);
  if (own.next_link == item.binding.result) {
    chain.links.back().test.bindings = std::move(own.block.bindings);
    chain.heights.back() = std::max(then.height, own.height);
    own.chain = std::move(chain);
    return;
  }
  std::ranges::reverse(chain.links);
  std::ranges::reverse(chain.heights);
  for (size_t arm = 0; arm < chain.heights.size(); ++arm)
    note_height(item, chain.heights[arm] + nesting_of_arm(arm, chain.links.size()));
  Block joined =
      join_chain(function_, std::move(chain.links), std::move(chain.otherwise), item.binding.result);
  std::ranges::move(joined.bindings, std::back_inserter(own.block.bindings));
}

void Graph::note_height(const Item& item, int height) {
  if (height > kMaxNesting) {
    fail_at(item.binding.location,
            "this is nested more than {} deep, once shared nodes have moved to their uses\n"
            "name the inner parts with let",
            kMaxNesting);
  }
  scopes_[item.scope].height = std::max(scopes_[item.scope].height, height);
}

}  // namespace relay::compiler::text
