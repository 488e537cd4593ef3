#pragma once

#include "compiler/tir/kernel.h"

namespace relay::compiler {

/// What a profile shows: the type of the operands that a contraction multiplies, or else the widest float
/// that the kernel computes with, or else the type of its result.
DType arithmetic_type(const Kernel& kernel);

}  // namespace relay::compiler
