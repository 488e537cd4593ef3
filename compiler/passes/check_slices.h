#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

/// core.slice trusts its caller to stay in range, but Relay text can call it directly, as a printed module
/// does. This puts a run-time check before each such call that cannot be proved safe.
void check_written_slices(Module& module);

}  // namespace relay::compiler
