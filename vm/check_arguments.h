#pragma once

#include <span>
#include <string_view>

#include "runtime/object.h"
#include "vm/type_table.h"

namespace relay {

/// Throws an Error that names the parameter and what would fit, unless `arguments` are of the signature's
/// types, all the way down, with equal sizes for equally named dimensions. `callee` is how messages name
/// the function, such as "@main".
void check_arguments(const TypeTable& types, const Signature& signature, std::string_view callee,
                     std::span<const ObjectRef> arguments);

/// What a loose parameter that is a scalar takes for its checked argument.
ObjectRef as_scalar(const ObjectRef& argument);

/// The same for what a host function returned.
void check_host_result(const TypeTable& types, TypeId type, const ObjectRef& result);

}  // namespace relay
