#pragma once

#include <functional>
#include <span>

#include "vm/code_places.h"
#include "vm/register.h"
#include "vm/virtual_machine.h"

namespace relay {

/// A call of a kernel that has just returned.
struct FinishedKernel {
  const KernelInfo& info;
  /// The words of its `b` operands, and a way to their memory.
  std::span<const uint32_t> operands;
  std::function<std::span<const std::byte>(uint32_t operand)> memory_of;
  std::span<const int64_t> sizes;
};

/// Throws an Error if the kernel called at `pc` wrote a number that `check` refuses.
void check_numbers(NumberCheck check, const Program& program, const uint32_t* pc,
                   const FinishedKernel& kernel);

/// The same for the result of a scalar instruction.
void check_number(NumberCheck check, Register value);

}  // namespace relay
