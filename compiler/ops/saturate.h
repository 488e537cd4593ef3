#pragma once

#include "compiler/ir/builder.h"

namespace relay::compiler {

/// Casts to the integer type `dtype`. A value outside its range becomes the nearest that it has. Floats
/// should already be whole, since each caller rounds in its own way.
Value saturate(Builder& b, Value x, DType dtype);

}  // namespace relay::compiler
