#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// A language model often multiplies by the transpose of its embedding table. This makes such a table's rows
/// be read as columns of the product's weights, so that the file holds them once. With `only_quantized`,
/// float tables stay apart, as they must if their products are going to be rounded.
void tie_tables(Module& module, bool only_quantized);

}  // namespace relay::compiler
