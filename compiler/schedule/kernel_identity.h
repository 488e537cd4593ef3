#pragma once

#include <string>

#include "compiler/schedule/pack_weights.h"

namespace relay::compiler {

/// Kernels with equal identities are the same code. It is the description, the schedule, and which sizes may
/// be negative.
std::string code_identity(const Kernel& kernel);

/// All targets share one bytecode, so two kernels can share an entry only if they are the same on every one.
std::string identity_on_all_targets(const Kernel& kernel, const TargetVariants& variants);

}  // namespace relay::compiler
