#pragma once

#include "vm/program.h"

namespace relay::compiler {

/// Makes constants with equal bytes use the same memory, which a file then stores once.
void share_constants(Program& program);

}  // namespace relay::compiler
