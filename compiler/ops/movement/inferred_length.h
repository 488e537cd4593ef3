#pragma once

#include "compiler/shape/dim.h"

namespace relay::compiler {

/// The length that a -1 stands for when `input` is reshaped, where `others` are the result's other lengths.
/// Common factors cancel first, so that (b, s, 768) with (b, s, 64) gives 12 even when b is 0.
Dim inferred_length(const Shape& input, const Shape& others);

}  // namespace relay::compiler
