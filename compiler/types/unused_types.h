#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler::types {

/// Removes the data types that no value of a typed module can hold.
void drop_unused_types(Module& module);

}  // namespace relay::compiler::types
