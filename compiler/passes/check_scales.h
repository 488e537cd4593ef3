#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Throws an error that names the tensor if a `quantize` or a `dequantize` has a constant scale that holds 0,
/// NaN or an infinity. A block of a `dequantize` may have 0. It is for Relay text, before and after its
/// parameters are bound.
void check_scales(const Module& module);

}  // namespace relay::compiler
