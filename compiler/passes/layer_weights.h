#pragma once

#include "compiler/ir/builder.h"

namespace relay::compiler {

/// The constant that a float32 operand is, or that it is widened from. Null if there is none.
NDArray float_weights_of(const Builder& b, Value operand);

/// Whether a `core.take` from a tensor of this shape reads rows of a matrix that is large enough to be an
/// embedding table.
bool is_look_up_in_table(const Binding& take, const Shape& table);

}  // namespace relay::compiler
