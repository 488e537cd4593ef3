#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/shape/dim.h"
#include "runtime/dtype.h"

namespace relay::compiler {

struct TypeNode;
struct TensorType;
struct TupleType;
struct FunctionType;
struct DataType;
struct RefType;
struct TypeVariable;

/// An immutable type, or none (an omitted annotation).
class Type {
 public:
  Type() = default;
  Type(TensorType type);
  Type(TupleType type);
  Type(FunctionType type);
  Type(DataType type);
  Type(RefType type);
  Type(TypeVariable type);

  explicit operator bool() const { return node_ != nullptr; }
  /// Null if the type is of another kind, or none.
  template <typename Kind>
  const Kind* as() const;
  const TypeNode& node() const { return *node_; }

  bool operator==(const Type& other) const;

 private:
  std::shared_ptr<const TypeNode> node_;
};

struct TensorType {
  DType dtype;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  bool operator==(const TensorType&) const = default;
};

struct TupleType {
  std::vector<Type> fields;
  bool operator==(const TupleType&) const = default;
};

struct FunctionType {
  std::vector<Type> parameters;
  Type result;
  std::vector<std::string> type_parameters;
  bool operator==(const FunctionType&) const = default;
};

/// An algebraic data type, by the name of its definition in the module.
struct DataType {
  std::string name;
  std::vector<Type> arguments;
  bool operator==(const DataType&) const = default;
};

struct RefType {
  Type content;
  bool operator==(const RefType&) const = default;
};

struct TypeVariable {
  std::string name;
  bool operator==(const TypeVariable&) const = default;
};

struct TypeNode {
  std::variant<TensorType, TupleType, FunctionType, DataType, RefType, TypeVariable> kind;
  /// Whether any dimension in it is neither a constant nor `?`.
  bool has_symbols = false;
};

template <typename Kind>
const Kind* Type::as() const {
  return node_ ? std::get_if<Kind>(&node_->kind) : nullptr;
}

inline bool has_symbols(const Type& type) { return type && type.node().has_symbols; }

/// In Relay's syntax.
std::string to_string(const Type& type, const SymbolNamer& name = {});

/// The type with `change` applied to each type directly inside it.
Type map_children(const Type& type, const std::function<Type(const Type&)>& change);
/// The type with `change` applied to every dimension in it.
Type map_dims(const Type& type, const std::function<Dim(const Dim&)>& change);
/// The same for the dimensions that hold symbols. It takes no time on a type without any, however large.
Type map_symbolic_dims(const Type& type, const std::function<Dim(const Dim&)>& change);
/// Replaces each dimension that is not a constant with `?`.
Type erase_symbols(const Type& type);
Type instantiate(const Type& type, std::span<const std::string> variables, std::span<const Type> arguments);
void collect_symbols(const Type& type, std::vector<Dim>& symbols);

/// The controls of a stream whose closure has this type. Throws an Error if that is no function.
Type stream_controls_type(const Type& step);

/// Throws an Error if the constant lengths alone give more elements than a tensor may have.
void check_element_count(std::span<const Dim> shape);

/// The most exact type that covers both, with `?` where dimensions differ; none if they differ otherwise.
Type join(const Type& a, const Type& b);
/// Whether some value could have both types.
bool compatible(const Type& a, const Type& b);

}  // namespace relay::compiler
