#include "vm/outputs.h"

#include "runtime/adt.h"

namespace relay {

std::string output_name(const Signature& signature, size_t index) {
  const std::vector<std::string>& names = signature.output_names;
  return index < names.size() ? names[index] : "output_" + std::to_string(index);
}

std::vector<Parameter> outputs_of(const TypeTable& types, const Signature& signature) {
  const ValueType& result = types.at(signature.result);
  const bool split = result.kind == ValueType::Kind::Tuple && signature.output_names.size() != 1;
  std::vector<Parameter> outputs;
  for (const TypeId type : split ? std::span(result.parts) : std::span(&signature.result, 1)) {
    outputs.push_back({output_name(signature, outputs.size()), type});
  }
  return outputs;
}

std::span<const ObjectRef> output_values(const ObjectRef& result, const Signature& signature) {
  const auto* adt = result.as<ADT>();
  if (adt != nullptr && adt->is_tuple() && signature.output_names.size() != 1) return adt->fields();
  return {&result, 1};
}

}  // namespace relay
