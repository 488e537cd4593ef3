#pragma once

// One program's kernels and weights, for each of several targets.

#include "compiler/bytecode/emit.h"
#include "compiler/schedule/kernel_identity.h"
#include "compiler/schedule/target.h"

namespace relay::compiler {

/// The target without its extensions, if no kernel is scheduled to use one. The file then runs on more CPUs.
Target without_unused_extensions(const Target& target, const Bytecode& bytecode);

/// Generates the code of the target that has place `index` in the variants.
KernelSet make_kernel_set(const Bytecode& bytecode, const TargetVariants& variants, const Target& target,
                          size_t index);

}  // namespace relay::compiler
