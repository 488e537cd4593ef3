#pragma once

#include "vm/program.h"

namespace relay {

/// The most registers that one function may have.
inline constexpr uint32_t kMaxRegisters = 1U << 24;
/// How deep the parts of a type may nest.
inline constexpr int kMaxTypeDepth = 1024;

/// Throws Error unless every index in the tables is in range, every instruction is whole with operands that
/// exist, and control cannot leave a function's code. The VM checks the rest, the kinds of values and the
/// bounds of what it reads itself, as it runs.
void verify(const Program& program);

}  // namespace relay
