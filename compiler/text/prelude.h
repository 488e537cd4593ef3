#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/ir/module.h"
#include "runtime/dtype.h"

namespace relay::compiler::text {

/// Lists, options, trees and function combinators, in Relay.
std::string prelude_text();

/// What the function of this name in `prelude_text` does to a list.
ListAccess list_access_of(std::string_view name);

/// Tensor arrays of one element type, in Relay.
std::string tensor_array_text(DType dtype);

/// The element type of a name that has the form of those in `tensor_array_text`, such as
/// `tensor_array_read_int8` or `tensor_int8_t`.
std::optional<DType> tensor_array_dtype(std::string_view name);

}  // namespace relay::compiler::text
