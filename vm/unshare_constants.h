#pragma once

#include "runtime/object.h"
#include "vm/executable.h"

namespace relay {

/// Replaces each tensor in `result` that views the executable's file with a copy, so that a host that writes
/// to a result can neither fault on a read-only page nor change the model.
void unshare_constants(ObjectRef& result, const Executable& executable);

}  // namespace relay
