#include "compiler/onnx/containers.h"

#include <algorithm>

namespace relay::compiler::onnx {
namespace {

constexpr int kEmpty = 0;
constexpr int kFilled = 1;

std::string name_of(Container kind) { return kind == Container::Sequence ? "OnnxSequence" : "OnnxOptional"; }

TypeDefinition definition_of(Container kind) {
  const Type content = TypeVariable{"A"};
  if (kind == Container::Optional) return {name_of(kind), {"A"}, {{"OnnxNone", {}}, {"OnnxSome", {content}}}};
  const Type rest = DataType{name_of(kind), {content}};
  return {name_of(kind), {"A"}, {{"OnnxEmpty", {}}, {"OnnxAppend", {rest, content}}}};
}

ConstructorId constructor_of(const Builder& b, const Type& container, int index) {
  return {b.module().find_type(container.as<DataType>()->name).value(), index};
}

}  // namespace

Var match_container(Var container, const std::function<Value()>& if_empty,
                    const std::function<Value(const Values&)>& if_filled) {
  Builder& b = container.builder();
  Pattern filled{.kind = Pattern::Kind::Constructor,
                 .constructor = constructor_of(b, container.type(), kFilled)};
  filled.fields.resize(b.module().constructor(filled.constructor).fields.size(), {Pattern::Kind::Variable});
  std::vector<Clause> clauses;
  clauses.push_back(b.clause(container, filled, if_filled));
  clauses.push_back(b.clause(container, Pattern(), [&](const Values&) { return if_empty(); }));
  return container.with(b.match(container, std::move(clauses), true));
}

void define_type(Module& module, const TypeDefinition& definition) {
  const auto existing = module.find_type(definition.name);
  if (!existing) return module.types.push_back(definition);
  const auto fields = &TypeDefinition::Constructor::fields;
  if (!std::ranges::equal(module.types[*existing].constructors, definition.constructors, {}, fields, fields))
    fail("the program defines a type {} of its own, and ONNX models need that name", definition.name);
}

Type container_type(Module& module, Container kind, const Type& content) {
  if (is_container(content, Container::Optional) ||
      (kind == Container::Sequence && is_container(content, kind))) {
    fail("a sequence holds tensors, and an optional a tensor or a sequence, but not {}", to_string(content));
  }
  define_type(module, definition_of(kind));
  return DataType{name_of(kind), {content ? erase_symbols(content) : Type(TupleType{})}};
}

Type with_content(const Type& container, const Type& content) {
  return DataType{container.as<DataType>()->name, {erase_symbols(content)}};
}

bool is_container(const Type& type, Container kind) {
  return type.as<DataType>() && type.as<DataType>()->name == name_of(kind);
}

Type content_type(const Type& container) {
  const Type& content = container.as<DataType>()->arguments.front();
  return content.as<TupleType>() ? Type() : content;
}

Var empty_container(Builder& b, const Type& type) {
  return {b, b.construct(constructor_of(b, type, kEmpty), *type.as<DataType>(), {})};
}

Var filled_container(const Type& type, const Vars& fields) {
  Builder& b = fields.front().builder();
  return {b, b.construct(constructor_of(b, type, kFilled), *type.as<DataType>(), to_values(fields))};
}

std::optional<Vars> known_fields(Var container) {
  if (!content_type(container.type())) return Vars();
  const Binding* made = container.builder().definition(container);
  if (!made || !made->as<node::Construct>()) return std::nullopt;
  return to_vars(container.builder(), made->args);
}

std::optional<Vars> known_items(Var sequence) {
  Vars items;
  while (const auto fields = known_fields(sequence)) {
    if (fields->empty()) return Vars(items.rbegin(), items.rend());
    items.push_back(fields->back());
    sequence = fields->front();
  }
  return std::nullopt;
}

Var is_filled(Var container) {
  Builder& b = container.builder();
  if (const auto fields = known_fields(container)) return {b, b.integer(DType::Bool, !fields->empty())};
  return match_container(
      container, [&] { return b.integer(DType::Bool, 0); },
      [&](const Values&) { return b.integer(DType::Bool, 1); });
}

Vars open_container(Var container, std::string_view failure) {
  if (auto fields = known_fields(container)) {
    if (fields->empty()) fail_shapes("{}", failure);
    return *std::move(fields);
  }
  Builder& b = container.builder();
  const Type type = container.type();
  const TupleType fields{b.module().field_types(constructor_of(b, type, kFilled), *type.as<DataType>())};
  const Var opened = match_container(
      container, [&] { return b.failure(Message("{}", failure), fields); },
      [&](const Values& values) { return b.tuple(values); });
  return to_vars(b, b.fields(opened));
}

}  // namespace relay::compiler::onnx
