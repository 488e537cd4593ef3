#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Makes one product of those that multiply one left operand by different weights, as an attention's queries,
/// keys and values do, if their readers can take slices of its result in place. Weights that are merged
/// anywhere in the module are merged everywhere, so that they are stored once.
void merge_products(Module& module);

}  // namespace relay::compiler
