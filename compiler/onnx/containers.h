#pragma once

// ONNX's sequences and optionals, as data types that are added to the module when first needed:
//
//   type OnnxSequence[A] { OnnxEmpty, OnnxAppend(OnnxSequence[A], A) }
//   type OnnxOptional[A] { OnnxNone, OnnxSome(A) }
//
// A tensor inside one keeps its constant lengths, and has `?` for the others. An empty one whose content has
// no known rank yet has `()` for A.

#include "compiler/ir/var.h"

namespace relay::compiler::onnx {

enum class Container : uint8_t { Sequence, Optional };

/// Adds the type to the module, unless it is there. Throws an Error if the module has another of that name.
void define_type(Module& module, const TypeDefinition& definition);

/// Throws an Error for a sequence of containers, or an optional of an optional.
Type container_type(Module& module, Container kind, const Type& content);
bool is_container(const Type& type, Container kind);
/// A of the container's type. None if it is still open, and the container therefore empty.
Type content_type(const Type& container);
/// The same kind of container, for another content.
Type with_content(const Type& container, const Type& content);

/// OnnxEmpty or OnnxNone.
Var empty_container(Builder& b, const Type& type);
/// OnnxAppend or OnnxSome.
Var filled_container(const Type& type, const Vars& fields);
Var match_container(Var container, const std::function<Value()>& if_empty,
                    const std::function<Value(const Values& fields)>& if_filled);
/// A scalar bool.
Var is_filled(Var container);
/// The fields of OnnxAppend or OnnxSome. An empty container fails the run with `failure`.
Vars open_container(Var container, std::string_view failure);
/// The fields, none for an empty container, if it is known how the container was made.
std::optional<Vars> known_fields(Var container);
/// The tensors of a sequence, if it is known how it was built.
std::optional<Vars> known_items(Var sequence);

}  // namespace relay::compiler::onnx
