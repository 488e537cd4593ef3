#pragma once

#include <functional>
#include <span>
#include <vector>

#include "vm/opcodes.h"

namespace relay::compiler::bytecode {

struct RegisterMove {
  int to;
  Operand from;
};

/// Orders the moves that put `sources[i]` in register i for every i, all as if at once. A source of the kind
/// Moved holds an object, which ends up in its destinations only. To break a cycle it uses the register that
/// `scratch` gives, which must be neither a source nor a destination.
std::vector<RegisterMove> sequence_moves(std::span<const Operand> sources,
                                         const std::function<int()>& scratch);

}  // namespace relay::compiler::bytecode
