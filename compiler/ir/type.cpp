#include "compiler/ir/type.h"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/support/overloaded.h"
#include "runtime/error.h"
#include "runtime/ndarray.h"
#include "runtime/wording.h"

namespace relay::compiler {
namespace {

bool holds_symbols(const Dim& dim) { return !dim.is_constant() && !dim.is_any(); }
bool holds_symbols(const std::vector<Type>& types) { return std::ranges::any_of(types, has_symbols); }

bool holds_symbols(const TensorType& tensor) {
  return std::ranges::any_of(tensor.shape, [](const Dim& dim) { return holds_symbols(dim); });
}
bool holds_symbols(const TupleType& tuple) { return holds_symbols(tuple.fields); }
bool holds_symbols(const FunctionType& function) {
  return holds_symbols(function.parameters) || has_symbols(function.result);
}
bool holds_symbols(const DataType& data) { return holds_symbols(data.arguments); }
bool holds_symbols(const RefType& ref) { return has_symbols(ref.content); }
bool holds_symbols(const TypeVariable&) { return false; }

template <typename Kind>
std::shared_ptr<const TypeNode> node_of(Kind type) {
  const bool is_symbolic = holds_symbols(type);
  return std::make_shared<const TypeNode>(TypeNode{std::move(type), is_symbolic});
}

std::string listed(std::span<const Type> types, const SymbolNamer& name) {
  return comma_separated(types, [&](const Type& type) { return to_string(type, name); });
}

std::vector<Type> children_of(const Type& type) {
  std::vector<Type> children;
  map_children(type, [&](const Type& child) { return children.emplace_back(child); });
  return children;
}

/// Whether two types are the same apart from their dimensions and the types inside them.
bool same_head(const Type& a, const Type& b) {
  if (!a || !b) return false;
  if (const auto* tensor = a.as<TensorType>()) {
    const auto* other = b.as<TensorType>();
    return other != nullptr && other->dtype == tensor->dtype && other->rank() == tensor->rank();
  }
  const auto blank = [](const Type&) { return Type(); };
  return map_children(a, blank) == map_children(b, blank);
}

}  // namespace

Type::Type(TensorType type) : node_(node_of(std::move(type))) {}
Type::Type(TupleType type) : node_(node_of(std::move(type))) {}
Type::Type(FunctionType type) : node_(node_of(std::move(type))) {}
Type::Type(DataType type) : node_(node_of(std::move(type))) {}
Type::Type(RefType type) : node_(node_of(std::move(type))) {}
Type::Type(TypeVariable type) : node_(node_of(std::move(type))) {}

bool Type::operator==(const Type& other) const {
  return node_ == other.node_ || (node_ && other.node_ && node_->kind == other.node_->kind);
}

std::string to_string(const Type& type, const SymbolNamer& name) {
  if (!type) return "_";
  return std::visit(
      Overloaded{
          [&](const TensorType& tensor) {
            if (tensor.shape.empty()) return std::string(to_string(tensor.dtype));
            return fmt::format("Tensor[{}, {}]", to_string(tensor.shape, name), to_string(tensor.dtype));
          },
          [&](const TupleType& tuple) {
            return fmt::format("({}{})", listed(tuple.fields, name), tuple.fields.size() == 1 ? "," : "");
          },
          [&](const FunctionType& function) {
            const std::string variables = comma_separated(function.type_parameters);
            return fmt::format("fn {}({}) -> {}", variables.empty() ? "" : "[" + variables + "]",
                               listed(function.parameters, name), to_string(function.result, name));
          },
          [&](const DataType& data) {
            return fmt::format("{}[{}]", data.name, listed(data.arguments, name));
          },
          [&](const RefType& ref) { return fmt::format("ref({})", to_string(ref.content, name)); },
          [](const TypeVariable& variable) { return variable.name; }},
      type.node().kind);
}

Type map_children(const Type& type, const std::function<Type(const Type&)>& change) {
  if (!type) return type;
  const auto change_all = [&](std::vector<Type> types) {
    for (Type& child : types) child = change(child);
    return types;
  };
  return std::visit(
      Overloaded{
          [&](const TupleType& tuple) -> Type { return TupleType{change_all(tuple.fields)}; },
          [&](const FunctionType& function) -> Type {
            return FunctionType{change_all(function.parameters), change(function.result),
                                function.type_parameters};
          },
          [&](const DataType& data) -> Type { return DataType{data.name, change_all(data.arguments)}; },
          [&](const RefType& ref) -> Type { return RefType{change(ref.content)}; },
          [&](const auto&) { return type; }},
      type.node().kind);
}

Type map_dims(const Type& type, const std::function<Dim(const Dim&)>& change) {
  const auto* tensor = type.as<TensorType>();
  if (tensor == nullptr)
    return map_children(type, [&](const Type& child) { return map_dims(child, change); });
  Shape shape = tensor->shape;
  for (Dim& dim : shape) dim = change(dim);
  return shape == tensor->shape ? type : TensorType{tensor->dtype, std::move(shape)};
}

Type map_symbolic_dims(const Type& type, const std::function<Dim(const Dim&)>& change) {
  if (!has_symbols(type)) return type;
  if (type.as<TensorType>() == nullptr)
    return map_children(type, [&](const Type& child) { return map_symbolic_dims(child, change); });
  return map_dims(type, [&](const Dim& dim) { return holds_symbols(dim) ? change(dim) : dim; });
}

Type erase_symbols(const Type& type) {
  return map_symbolic_dims(type, [](const Dim&) { return Dim::any(); });
}

Type instantiate(const Type& type, std::span<const std::string> variables, std::span<const Type> arguments) {
  if (const auto* variable = type.as<TypeVariable>()) {
    const auto found = std::ranges::find(variables, variable->name);
    return found == variables.end() ? type : arguments[found - variables.begin()];
  }
  return map_children(type, [&](const Type& child) { return instantiate(child, variables, arguments); });
}

void collect_symbols(const Type& type, std::vector<Dim>& symbols) {
  map_symbolic_dims(type, [&](const Dim& dim) {
    collect_symbols(dim, symbols);
    return dim;
  });
}

Type stream_controls_type(const Type& step) {
  if (step.as<FunctionType>() == nullptr) fail("a stream is a function, not {}", to_string(step));
  const Type length = TensorType{DType::Int64, {}};
  return TupleType{{FunctionType{{}, step}, FunctionType{{length}, TupleType{}}, FunctionType{{}, length}}};
}

void check_element_count(std::span<const Dim> shape) {
  std::vector<int64_t> fixed;
  for (const Dim& dim : shape) {
    if (dim.is_constant()) fixed.push_back(dim.constant_term());
  }
  element_count(fixed);
}

Type join(const Type& a, const Type& b) {
  if (a == b) return a;
  if (!same_head(a, b)) return {};
  if (const auto* tensor = a.as<TensorType>()) {
    Shape shape = tensor->shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != b.as<TensorType>()->shape[axis]) shape[axis] = Dim::any();
    }
    return TensorType{tensor->dtype, std::move(shape)};
  }
  const std::vector<Type> others = children_of(b);
  size_t next = 0;
  bool joined = true;
  Type result = map_children(a, [&](const Type& child) {
    Type both = join(child, others[next++]);
    joined = joined && both;
    return both;
  });
  return joined ? result : Type();
}

bool compatible(const Type& a, const Type& b) {
  if (a == b) return true;
  if (!same_head(a, b)) return false;
  if (const auto* tensor = a.as<TensorType>()) {
    return std::ranges::equal(tensor->shape, b.as<TensorType>()->shape, [](const Dim& x, const Dim& y) {
      return x.is_any() || y.is_any() || equal(x, y) != 0;
    });
  }
  return std::ranges::equal(children_of(a), children_of(b), compatible);
}

}  // namespace relay::compiler
