#pragma once

#include <string_view>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// The part of --weights that packing cannot do. Embedding tables become narrow constants of the given
/// `format`: "bf16", "float16", "int8" or "int4". For "int4", so do the weights of products.
void round_weights(Module& module, std::string_view format);

}  // namespace relay::compiler
