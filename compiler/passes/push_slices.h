#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Where a slice or a gather is all that reads the result of layers that treat rows apart, and those include
/// a matrix product, computes them for the wanted rows alone. A bad index fails where it did before.
void push_slices(Module& module);

}  // namespace relay::compiler
