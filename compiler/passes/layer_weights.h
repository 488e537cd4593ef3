#pragma once

#include "compiler/ir/builder.h"

namespace relay::compiler {

/// The constant that a float32 operand is, or that it is widened from. Null if there is none.
NDArray float_weights_of(const Builder& b, Value operand);

}  // namespace relay::compiler
