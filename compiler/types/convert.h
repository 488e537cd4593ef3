#pragma once

#include "compiler/ir/builder.h"

namespace relay::compiler::types {

/// Whether it is a tensor, or tuples of tensors.
bool holds_only_tensors(const Type& type);

/// The value as one of type `to`, from which its own differs in lengths at most. Where a `?` must be a
/// certain length, a tensor is checked now, a data value is copied with each tensor in it checked, and a
/// closure is wrapped in one that checks each call. `what` names the value in errors.
Value convert(Builder& builder, Value value, const Type& to, std::string_view what);

}  // namespace relay::compiler::types
