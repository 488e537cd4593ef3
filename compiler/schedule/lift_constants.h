#pragma once

#include "compiler/schedule/kernel_rewriter.h"

namespace relay::compiler {

/// Gives the size that is to stand for a constant, or nothing to keep it. A float is given as its bits.
using ConstantLifter = std::function<std::optional<Dim>(int64_t constant)>;

/// Offers `lift` each literal, and the constant term of each index and offset, even where that is 0. Kernels
/// that differ only in these offer them in the same order. Each size that it gives is added to the kernels'.
std::vector<Kernel> lift_constants(std::span<const Kernel> variants, const ConstantLifter& lift);

}  // namespace relay::compiler
