#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Checks each kernel call of a lowered module against its kernel's signature, as a user's call is checked.
/// A mismatch is a fault of ours, and throws an InternalError.
void verify_lowered(const Module& module);

}  // namespace relay::compiler
