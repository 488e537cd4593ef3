#include "vm/outputs.h"

#include "runtime/adt.h"

namespace relay {

std::vector<Parameter> outputs_of(const TypeTable& types, const Signature& signature) {
  const ValueType& result = types.at(signature.result);
  const bool split = result.kind == ValueType::Kind::Tuple && signature.output_names.size() != 1;
  std::vector<Parameter> outputs;
  for (const TypeId type : split ? std::span(result.parts) : std::span(&signature.result, 1)) {
    const size_t index = outputs.size();
    const bool named = index < signature.output_names.size();
    outputs.push_back({named ? signature.output_names[index] : "output_" + std::to_string(index), type});
  }
  return outputs;
}

std::span<const ObjectRef> output_values(const ObjectRef& result, const Signature& signature) {
  const auto* adt = result.as<ADT>();
  if (adt != nullptr && adt->is_tuple() && signature.output_names.size() != 1) return adt->fields();
  return {&result, 1};
}

}  // namespace relay
