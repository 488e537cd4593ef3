#pragma once

#include <span>
#include <string>

#include "compiler/schedule/target.h"

namespace relay::compiler::codegen {

/// Links object files into a shared object that imports only from a closed list of C library functions.
/// It touches no file. lld resets LLVM's global options, so nothing else may be using LLVM meanwhile.
std::string link_library(std::span<const std::string> objects, const Target& target);

}  // namespace relay::compiler::codegen
