#pragma once

#include "compiler/ir/module.h"

namespace relay::compiler {

// To be replaced by its owner with the exact signature. It takes a lowered module (see compiler/ir/module.h)
// and gives the executable's description (functions, constants, types, kernel table) together with the
// distinct kernels that the bytecode calls, in table order. The driver generates their code and writes the
// file.

}  // namespace relay::compiler
