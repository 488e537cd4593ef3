#include "compiler/types/unused_types.h"

#include <map>

#include "compiler/ir/walk.h"

namespace relay::compiler::types {
namespace {

std::vector<bool> find_used_types(const Module& module) {
  std::map<std::string_view, size_t> places;
  for (const TypeDefinition& type : module.types) places.emplace(type.name, places.size());
  std::vector<bool> used(module.types.size());
  std::vector<Type> open;
  const auto visit = [&](const Type& root) {
    if (!root || root.as<TensorType>()) return;
    for (open.push_back(root); !open.empty();) {
      const Type type = std::move(open.back());
      open.pop_back();
      map_children(type, [&](const Type& child) { return open.emplace_back(child); });
      const auto* data = type.as<DataType>();
      if (!data || used[places.at(data->name)]) continue;
      used[places.at(data->name)] = true;
      for (const auto& constructor : module.types[places.at(data->name)].constructors) {
        open.insert(open.end(), constructor.fields.begin(), constructor.fields.end());
      }
    }
  };
  for (const Function& function : module.functions) {
    for (const ValueInfo& value : function.values) visit(value.type);
  }
  return used;
}

void renumber(Pattern& pattern, const std::vector<int>& places) {
  if (pattern.kind == Pattern::Kind::Constructor) pattern.constructor.type = places[pattern.constructor.type];
  for (Pattern& field : pattern.fields) renumber(field, places);
}

}  // namespace

void drop_unused_types(Module& module) {
  if (module.types.empty()) return;
  const std::vector<bool> used = find_used_types(module);
  std::vector<TypeDefinition> kept;
  std::vector<int> places;
  for (size_t i = 0; i < used.size(); ++i) {
    places.push_back(static_cast<int>(kept.size()));
    if (used[i]) kept.push_back(std::move(module.types[i]));
  }
  module.types = std::move(kept);
  for (Function& function : module.functions) {
    for_each_binding(function.body, [&](Binding& binding) {
      if (auto* construct = std::get_if<node::Construct>(&binding.node)) {
        construct->constructor.type = places[construct->constructor.type];
      } else if (auto* match = std::get_if<node::Match>(&binding.node)) {
        for (Clause& clause : match->clauses) renumber(clause.pattern, places);
      }
    });
  }
}

}  // namespace relay::compiler::types
