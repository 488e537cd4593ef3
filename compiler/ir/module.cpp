#include "compiler/ir/module.h"

#include <algorithm>

namespace relay::compiler {
namespace {

template <typename Item>
std::optional<int> find_named(const std::vector<Item>& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  return found == items.end() ? std::nullopt : std::optional(static_cast<int>(found - items.begin()));
}

}  // namespace

Value Function::add_value(Type type, std::string value_name) {
  values.push_back({std::move(type), std::move(value_name)});
  return {static_cast<int>(values.size()) - 1};
}

std::optional<FunctionId> Module::find_function(std::string_view name) const {
  return find_named(functions, name);
}

std::optional<int> Module::find_type(std::string_view name) const { return find_named(types, name); }

const TypeDefinition::Constructor& Module::constructor(ConstructorId id) const {
  return types[id.type].constructors[id.index];
}

std::vector<Type> Module::field_types(ConstructorId id, const DataType& type) const {
  std::vector<Type> fields = constructor(id).fields;
  for (Type& field : fields)
    field = erase_symbols(instantiate(field, types[id.type].type_parameters, type.arguments));
  return fields;
}

int Module::tag_of(ConstructorId id) const {
  int tag = 1 + id.index;
  for (int type = 0; type < id.type; ++type) tag += static_cast<int>(types[type].constructors.size());
  return tag;
}

}  // namespace relay::compiler
