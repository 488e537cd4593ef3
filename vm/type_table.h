#pragma once

// The types of the values that pass between a host and a program. They are monomorphic: each use of a
// generic data type has its own entry.

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/dtype.h"

namespace relay {

/// An index into a TypeTable.
using TypeId = uint32_t;

struct Dimension {
  static constexpr int64_t kAny = -1;

  int64_t size = kAny;
  /// Empty unless the size is open and named. In one call, equal names stand for equal sizes, except
  /// in a loose parameter.
  std::string name;

  bool is_fixed() const { return size != kAny; }
  bool may_equal(const Dimension& other) const {
    return !is_fixed() || !other.is_fixed() || size == other.size;
  }
  bool operator==(const Dimension&) const = default;
};

/// One constructor of a data type.
struct ConstructorType {
  std::string name;
  uint32_t tag = 0;  ///< The tag of its ADT values; never kTupleTag.
  std::vector<TypeId> fields;

  bool operator==(const ConstructorType&) const = default;
};

struct ValueType {
  enum class Kind : uint8_t { Tensor, Tuple, Data, Function, Reference };

  Kind kind = Kind::Tuple;
  DType dtype = DType::Float32;  ///< Of a tensor.
  std::vector<Dimension> shape;  ///< Of a tensor.
  /// A tuple's fields, a data type's arguments, a function's parameters and then its result, or a
  /// reference's content. Each comes earlier in the table, so only constructors can make a type recursive.
  std::vector<TypeId> parts;
  std::string name;                           ///< Of a data type, without its arguments: "List".
  std::vector<ConstructorType> constructors;  ///< Of a data type.
  /// Of a result's tensor: the run may give fewer axes than `shape` has.
  bool has_open_rank = false;

  bool is_scalar() const { return kind == Kind::Tensor && shape.empty(); }
  bool operator==(const ValueType&) const = default;
};

using TypeTable = std::vector<ValueType>;

struct Parameter {
  std::string name;
  TypeId type = 0;
  /// As in ONNX Runtime: the names of its dimensions are only labels, and where it is a scalar, any tensor of
  /// one element will do.
  bool is_loose = false;
};

struct Signature {
  std::vector<Parameter> parameters;
  TypeId result = 0;
  /// The model's names for its outputs, or none. One name stands for the whole result; several name the
  /// fields of a tuple.
  std::vector<std::string> output_names;
};

/// That of a function type, whose parameters are named p0, p1 and so on.
Signature signature_of(const TypeTable& types, TypeId function);

/// The type as Relay writes it, such as "List[Tensor[(n, 4), float32]]". A very large one is cut short.
std::string to_string(const TypeTable& types, TypeId type);

/// Such as "(%x: Tensor[(n), float32], %k: int32) -> int32".
std::string to_string(const TypeTable& types, const Signature& signature);

}  // namespace relay
