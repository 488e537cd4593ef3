#include "vm/c_api/catalog.h"

#include "runtime/error.h"
#include "vm/outputs.h"

namespace relay::c_api {
namespace {

RelayKind kind_of(const ValueType& type) {
  switch (type.kind) {
    case ValueType::Kind::Tensor: return RELAY_KIND_TENSOR;
    case ValueType::Kind::Tuple: return RELAY_KIND_TUPLE;
    case ValueType::Kind::Data: return RELAY_KIND_ADT;
    case ValueType::Kind::Function: return RELAY_KIND_FUNCTION;
    case ValueType::Kind::Reference: return RELAY_KIND_REFERENCE;
  }
  internal_error("unknown kind of type");
}

}  // namespace

template <typename T>
const T* Catalog::keep(T value) {
  return static_cast<const T*>(kept_.emplace_back(std::make_shared<const T>(std::move(value))).get());
}

template <typename Items, typename Convert>
auto Catalog::keep_array(const Items& items, Convert convert) {
  std::vector<decltype(convert(items.front()))> array;
  for (const auto& item : items) array.push_back(convert(item));
  return keep(std::move(array))->data();
}

Catalog::Catalog(Ref<Executable> executable)
    : executable_(std::move(executable)), types_(executable_->types().size()) {
  for (TypeId id = 0; id < types_.size(); ++id) types_[id] = {describe_type(id), executable_.get(), id};
  for (const FunctionInfo& function : executable_->program().functions) {
    if (function.exported) signatures_.push_back(describe_function(function));
  }
}

RelayType Catalog::describe_type(TypeId id) {
  const ValueType& source = executable_->types()[id];
  const auto keep_types = [this](const std::vector<TypeId>& ids) {
    return keep_array(ids, [this](TypeId part) { return type(part); });
  };
  const auto keep_constructor = [&](const ConstructorType& constructor) {
    return keep(RelayConstructor{constructor.name.c_str(), constructor.tag, constructor.fields.size(),
                                 keep_types(constructor.fields)});
  };
  return {.kind = kind_of(source),
          .text = keep(to_string(executable_->types(), id))->c_str(),
          .dtype = to_dlpack(source.dtype),
          .rank = source.shape.size(),
          .shape = keep_array(source.shape, [](const Dimension& axis) { return axis.size; }),
          .dimension_names = keep_array(
              source.shape,
              [](const Dimension& axis) { return axis.name.empty() ? nullptr : axis.name.c_str(); }),
          .num_parts = source.parts.size(),
          .parts = keep_types(source.parts),
          .num_constructors = source.constructors.size(),
          .constructors = keep_array(source.constructors, keep_constructor)};
}

RelaySignature Catalog::describe_function(const FunctionInfo& function) {
  const auto keep_port = [this](const Parameter& port) {
    return keep(RelayPort{port.name.c_str(), type(port.type)});
  };
  const std::vector<Parameter>& inputs = function.signature.parameters;
  const std::vector<Parameter>& outputs = *keep(outputs_of(executable_->types(), function.signature));
  return {.name = function.name.c_str(),
          .num_inputs = inputs.size(),
          .inputs = keep_array(inputs, keep_port),
          .result = type(function.signature.result),
          .num_outputs = outputs.size(),
          .outputs = keep_array(outputs, keep_port)};
}

}  // namespace relay::c_api
