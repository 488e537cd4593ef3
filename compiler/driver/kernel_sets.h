#pragma once

// One program's kernels and weights, for each of several targets.

#include "compiler/bytecode/emit.h"
#include "compiler/schedule/pack_weights.h"
#include "compiler/schedule/target.h"

namespace relay::compiler {

/// The kernel's description and its schedule.
std::string code_identity(const Kernel& kernel);

/// All targets share one bytecode, so two kernels can share an entry only if they are the same on every one.
std::string identity_on_all_targets(const Kernel& kernel, const TargetVariants& variants);

/// Generates the code of the target that has place `index` in the variants.
KernelSet make_kernel_set(const Bytecode& bytecode, const TargetVariants& variants, const Target& target,
                          size_t index);

}  // namespace relay::compiler
