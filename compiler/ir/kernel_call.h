#pragma once

#include <span>
#include <vector>

#include "compiler/ir/type.h"
#include "compiler/shape/message.h"

namespace relay::compiler {

struct Kernel;

struct KernelCallType {
  /// The output, or a tuple of several.
  Type result;
  /// What could not be proved.
  std::vector<Requirement> requirements;
};

/// Checks a call against the kernel's signature: count, rank, element type and sizes. It serves users' calls
/// and the compiler's own. A provable mismatch throws an Error that shows both sides.
KernelCallType check_kernel_call(const Kernel& kernel, std::span<const Type> args,
                                 std::span<const Dim> sizes);

/// Replaces the kernel's sizes with a call's `values`, one for each. Both must outlive the map.
SymbolMap size_map(const Kernel& kernel, std::span<const Dim> values);

/// The type of a kernel's outputs, in terms of its own sizes.
Type output_type(const Kernel& kernel);

}  // namespace relay::compiler
