#pragma once

#include <functional>
#include <string>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// The module as Relay text. That of a parsed or a typed module reads back with the same meaning, to the bit.
/// A lowered module's is for people only: it shows each generated kernel's description.
std::string print_module(const Module& module);
/// The same, with `describe_kernel` for the text of each generated kernel.
std::string print_module(const Module& module,
                         const std::function<std::string(const Kernel&)>& describe_kernel);

}  // namespace relay::compiler
