#pragma once

#include <vector>

#include "compiler/tir/kernel.h"
#include "vm/program.h"

namespace relay::compiler::bytecode {

/// The types of a kernel's inputs and results, with their shapes as formulas over its sizes.
std::vector<BufferType> buffer_types(const Kernel& kernel);

}  // namespace relay::compiler::bytecode
