#pragma once

#include "compiler/llvm/builder/unit.h"

namespace relay::compiler::codegen {

/// Hides from LLVM how the addresses and bounds that an inner loop starts from were computed. Its strength
/// reduction otherwise tries every way to regroup those sums, which takes half of the time to compile and
/// gains nothing. Runs after the last pass that would undo it.
void hide_invariants(const Unit& unit);

}  // namespace relay::compiler::codegen
