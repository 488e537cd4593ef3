#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler {

using NamedTensors = std::map<std::string, NDArray, std::less<>>;

/// Turns the parameters of `entry` that `tensors` name into constants. Returns the names that fit none.
std::vector<std::string> bind_parameters(Module& module, FunctionId entry, const NamedTensors& tensors);

}  // namespace relay::compiler
