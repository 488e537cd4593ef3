#pragma once

#include <cstdint>

#include "tests/programs/run_everywhere.h"

namespace relay::compiler {

enum class ProgramStyle : uint8_t {
  Control,  ///< Functions, data and references over scalars. It needs few kernels, so it compiles fast.
  Tensors,  ///< Chains of operators.
  Mixed,
};

/// A well-typed program that ends soon and cannot fail, with inputs for it. No branch depends on a rounded
/// number, and numbers stay small, so engines can differ only a little.
TestProgram random_program(ProgramStyle style, uint64_t seed);

}  // namespace relay::compiler
