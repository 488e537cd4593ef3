#pragma once

#include <string_view>

#include "runtime/object.h"
#include "vm/type_table.h"

namespace relay {

/// Reads JSON as a value of `type`, at any depth, without recursion. An Error names the place within the
/// value. Sizes, and the dtype of a tensor that states its own, are left for check_arguments().
ObjectRef parse_json_value(std::string_view text, const TypeTable& types, TypeId type);

}  // namespace relay
