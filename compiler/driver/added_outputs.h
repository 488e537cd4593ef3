#pragma once

// --outputs for Relay text. Names are exact only before type inference, and types are known only after it.

#include <span>
#include <string>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Makes a parsed @main give a tuple of its result and of the variables that the patterns choose. Returns
/// their names.
std::vector<std::string> pair_result_with_variables(Module& parsed, std::span<const std::string> patterns);

/// Makes that tuple a flat list of named outputs, less the functions and references.
void name_added_outputs(Module& typed, std::span<const std::string> names);

}  // namespace relay::compiler
