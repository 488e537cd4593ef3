#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "vm/kernel_library.h"
#include "vm/program.h"
#include "vm/register.h"

namespace relay {

struct LinkedFunction {
  const uint32_t* code;
  uint32_t registers;
  uint32_t inputs;  ///< Its parameters and captures.
};

/// A program as the dispatch loop wants it, with one kernel set loaded. The Program must outlive it.
struct LinkedProgram {
  /// `set` may be null only if the program has no kernels.
  LinkedProgram(const Program& program, const KernelSet* set);

  std::vector<LinkedFunction> functions;
  /// These hold no counts.
  std::vector<Register> constants;
  std::vector<void*> constant_data;
  std::optional<KernelLibrary> library;
  const KernelFunction* kernels = nullptr;
  /// The most operands of any one instruction, which bounds every list.
  size_t longest_instruction = 0;
};

}  // namespace relay
