#pragma once

#include <string>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// The module as Relay text. That of a parsed or a typed module reads back with the same meaning, to the bit.
/// A lowered module's is for people only: it shows each generated kernel's description.
std::string print_module(const Module& module);

}  // namespace relay::compiler
