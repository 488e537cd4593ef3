#include "compiler/bytecode/signatures.h"

#include <set>

#include <algorithm>

#include "compiler/support/limits.h"

namespace relay::compiler {
namespace {

/// A type such as `Nest[A] { More(A, Nest[(A, A)]) }` has endless instances. Those past these bounds get no
/// constructors, so no host can pass a value of one.
constexpr int kMaxExpandedDepth = kMaxNesting;
constexpr size_t kMaxExpandedTypes = 1 << 14;

std::string key_of(const ValueType& entry) {
  std::string key = fmt::format("{} {} {} {} ", static_cast<int>(entry.kind), static_cast<int>(entry.dtype),
                                entry.has_open_rank, entry.name);
  for (const TypeId part : entry.parts) key += fmt::format("{} ", part);
  for (const Dimension& dim : entry.shape)
    key += fmt::format("{}:{}:{} ", dim.size, dim.name.size(), dim.name);
  return key;
}

bool has_scalar_or_repeated_name(const TypeTable& types, const Signature& signature) {
  std::set<std::string_view> names;
  for (const relay::Parameter& parameter : signature.parameters) {
    if (types[parameter.type].is_scalar()) return true;
    for (const Dimension& axis : types[parameter.type].shape) {
      if (!axis.name.empty() && !names.insert(axis.name).second) return true;
    }
  }
  return false;
}

}  // namespace

Signature SignatureBuilder::signature_of(const Function& function) {
  names_are_labels_ = function.has_loose_inputs;
  Signature signature =
      signature_of(function, function.parameters,
                   function.labelled_result ? function.labelled_result : function.result_type);
  names_are_labels_ = false;
  // Older runtimes refuse a file with loose parameters, so they are marked only where it makes a difference.
  const bool is_loose = function.has_loose_inputs && has_scalar_or_repeated_name(table_, signature);
  for (relay::Parameter& parameter : signature.parameters) parameter.is_loose = is_loose;
  signature.output_names = function.output_names;
  return signature;
}

Signature SignatureBuilder::signature_of(const Function& function, std::span<const Parameter> parameters,
                                         const Type& result) {
  names_.clear();
  name_uses_.clear();
  converted_.clear();
  Signature signature;
  for (const Parameter& parameter : parameters) {
    std::string name = function.values[parameter.value.id].name;
    if (name.empty()) name = fmt::format("p{}", signature.parameters.size());
    signature.parameters.push_back({std::move(name), convert(parameter.type)});
  }
  signature.result = convert(result);
  return signature;
}

TypeId SignatureBuilder::add(const Type& type) { return convert(type); }

Dimension SignatureBuilder::convert(const Dim& dim) {
  if (dim.is_constant()) return {.size = dim.constant_term()};
  if (!dim.is_symbol() || dim.is_any() || dim.atom()->name.empty()) return {};
  if (names_are_labels_) return {.name = dim.atom()->name};
  const auto [entry, is_new] = names_.try_emplace(dim, dim.atom()->name);
  while (is_new && name_uses_[entry->second]++ != 0) entry->second += "'";
  return {.name = entry->second};
}

TypeId SignatureBuilder::convert(const Type& type) {
  if (const auto known = converted_.find(&type.node()); known != converted_.end())
    return known->second.second;
  ValueType entry;
  const auto add_parts = [&](std::span<const Type> parts) {
    for (const Type& part : parts) entry.parts.push_back(convert(part));
  };
  if (const auto* tensor = type.as<TensorType>()) {
    entry.kind = ValueType::Kind::Tensor;
    entry.dtype = tensor->dtype;
    for (const Dim& dim : tensor->shape) entry.shape.push_back(convert(dim));
  } else if (const auto* tuple = type.as<TupleType>()) {
    add_parts(tuple->fields);
  } else if (const auto* function = type.as<FunctionType>()) {
    entry.kind = ValueType::Kind::Function;
    add_parts(function->parameters);
    add_parts({&function->result, 1});
  } else if (const auto* reference = type.as<RefType>()) {
    entry.kind = ValueType::Kind::Reference;
    add_parts({&reference->content, 1});
  } else {
    const auto* data = type.as<DataType>();
    ensure(data != nullptr, "a typed module holds a type variable");
    if (module_.types[module_.find_type(data->name).value()].is_untagged) {
      const Type& widest = data->arguments.back();
      entry = table_[convert(widest)];
      entry.has_open_rank = true;
    } else {
      entry.kind = ValueType::Kind::Data;
      entry.name = data->name;
      add_parts(data->arguments);
    }
  }
  const TypeId id = intern(std::move(entry), type);
  converted_.try_emplace(&type.node(), type, id);
  return id;
}

TypeId SignatureBuilder::intern(ValueType entry, const Type& source) {
  const auto [known, is_new] = ids_.try_emplace(key_of(entry), static_cast<TypeId>(table_.size()));
  if (is_new) {
    int depth = 0;
    for (const TypeId part : entry.parts) depth = std::max(depth, depths_[part] + 1);
    depths_.push_back(depth);
    sources_.push_back(source);
    table_.push_back(std::move(entry));
  }
  return known->second;
}

TypeTable SignatureBuilder::finish() && {
  const size_t limit = table_.size() + kMaxExpandedTypes;
  // The table grows as the fields' types join it.
  for (TypeId id = 0; id < table_.size() && table_.size() < limit; ++id) {
    const Type source = sources_[id];
    const auto* data = source.as<DataType>();
    if (table_[id].kind != ValueType::Kind::Data || depths_[id] > kMaxExpandedDepth) continue;
    const int definition = module_.find_type(data->name).value();
    for (int index = 0; index < std::ssize(module_.types[definition].constructors); ++index) {
      const ConstructorId constructor{definition, index};
      ConstructorType entry{module_.constructor(constructor).name,
                            static_cast<uint32_t>(module_.tag_of(constructor))};
      for (const Type& field : module_.field_types(constructor, *data))
        entry.fields.push_back(convert(field));
      table_[id].constructors.push_back(std::move(entry));
    }
  }
  return std::move(table_);
}

}  // namespace relay::compiler
