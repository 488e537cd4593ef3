#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Gives a kernel to each narrow constant that something still reads as float32. Fusion leaves narrow
/// constants as operator calls, so that contractions can pack them. This runs once they have.
void decode_unpacked_weights(Module& module);

}  // namespace relay::compiler
