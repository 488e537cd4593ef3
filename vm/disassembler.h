#pragma once

#include <string>

#include "vm/program.h"

namespace relay {

/// A listing of a verified program for people: its data types, constants, kernels and functions.
std::string disassemble(const Program& program);

/// A listing of one of its functions.
std::string disassemble(const Program& program, const FunctionInfo& function);

}  // namespace relay
