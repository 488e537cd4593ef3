#pragma once

#include "runtime/json.h"
#include "runtime/ndarray.h"
#include "vm/type_table.h"

namespace relay {

/// Reads a number or nested lists at the declared tensor type, or {"dtype", "shape", "data"} at its own.
NDArray tensor_from_json(const JsonValue& json, const ValueType& declared);

}  // namespace relay
