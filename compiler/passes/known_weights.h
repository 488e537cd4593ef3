#pragma once

#include <vector>

#include "compiler/ir/module.h"
#include "compiler/tir/stored_weights.h"

namespace relay::compiler {

/// For each value of a fused function, by its id: what it holds, if it is a constant or a narrow constant.
std::vector<StoredWeights> known_weights(const Function& function);

}  // namespace relay::compiler
