#include "compiler/bytecode/list_access.h"

#include <algorithm>

#include "compiler/ir/walk.h"

namespace relay::compiler::bytecode {

std::optional<Arg> write_list_access(Writer& out, const Module& module, const Function& function,
                                     std::span<const Temp> parameters, const NarrowingChecks& narrowing) {
  if (function.list_access == ListAccess::None) return std::nullopt;
  const bool reads = function.list_access == ListAccess::Read;
  const Type& list = function.parameters[0].type;
  const Type& element = reads ? function.result_type : function.parameters[2].type;

  // A program may define List itself.
  const int type = module.find_type(list.as<DataType>()->name).value_or(0);
  const auto& constructors = module.types[type].constructors;
  const auto found = std::ranges::find(constructors, "Cons", &TypeDefinition::Constructor::name);
  const ConstructorId cons = {type, static_cast<int>(found - constructors.begin())};
  if (module.field_types(cons, *list.as<DataType>()) != std::vector{element, list} ||
      narrowing.needs_check(element)) {
    return std::nullopt;
  }

  for_each_binding(function.body, [&](const Binding& binding) {
    if (binding.as<node::Fail>() != nullptr) out.location = binding.location;
  });
  std::vector<Args> fields = {{Arg::word(module.tag_of(cons))}};
  for (const Temp parameter : parameters) fields.push_back({Arg::temp(parameter)});
  return out.compute(reads ? Opcode::ListRead : Opcode::ListWrite, std::move(fields),
                     is_object_type(function.result_type));
}

}  // namespace relay::compiler::bytecode
