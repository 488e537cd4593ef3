#pragma once

// ONNX's sequences and optionals, as data types that are added to the module when first needed:
//
//   type OnnxSequence[A] { OnnxEmpty, OnnxAppend(OnnxSequence[A], A) }
//   type OnnxOptional[A] { OnnxNone, OnnxSome(A) }
//
// Every axis of a tensor inside one is `?`. An empty one whose content has no known rank yet has `()` for A.

#include "compiler/onnx/var.h"

namespace relay::compiler::onnx {

enum class Container : uint8_t { Sequence, Optional };

/// Throws an Error for a sequence of containers, or an optional of an optional.
Type container_type(Module& module, Container kind, const Type& content);
bool is_container(const Type& type, Container kind);
/// A of the container's type. None if it is still open, and the container therefore empty.
Type content_type(const Type& container);

/// OnnxEmpty or OnnxNone.
Var empty_container(Builder& b, const Type& type);
/// OnnxAppend or OnnxSome.
Var filled_container(const Type& type, const Vars& fields);
/// A scalar bool.
Var is_filled(Var container);
/// The fields of OnnxAppend or OnnxSome. An empty container fails the run with `failure`.
Vars open_container(Var container, std::string_view failure);
/// The fields, none for an empty container, if it is known how the container was made.
std::optional<Vars> known_fields(Var container);

/// A type that values of both types can be coerced to, or none.
Type unify(const Type& a, const Type& b);
/// Gives an open container its content type, or wraps a value in an optional, as `type` asks.
Var coerce(Var value, const Type& type);

}  // namespace relay::compiler::onnx
