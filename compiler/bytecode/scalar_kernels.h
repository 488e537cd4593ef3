#pragma once

#include "compiler/bytecode/writer.h"

namespace relay::compiler::bytecode {

/// Does a kernel's work with scalar instructions, if it is a map without reductions that gives one element,
/// or a few that depend on sizes alone. `inputs` hold its inputs' elements. Returns the place of the result,
/// which has type `type`, or null if the kernel has to be called.
PlaceRef write_scalar_kernel(Writer& out, const node::CallTir& call, const Args& inputs, const Type& type);

}  // namespace relay::compiler::bytecode
