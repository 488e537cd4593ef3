#pragma once

#include <string>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// The module that the text means, lowered without fusion or any other optimisation, so that what a test sees
/// is the work of the bytecode compiler.
Module lowered(const std::string& text);

}  // namespace relay::compiler
