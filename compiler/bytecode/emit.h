#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "compiler/ir/module.h"
#include "compiler/tir/kernel.h"
#include "vm/program.h"

namespace relay::compiler {

/// Kernels for which this gives equal text share one entry of the table.
using KernelIdentity = std::function<std::string(const Kernel& kernel)>;

struct Bytecode {
  /// Complete but for its kernel sets.
  Program program;
  /// The distinct kernels that the code calls, in the order of `program.kernels`.
  std::vector<std::shared_ptr<const Kernel>> kernels;
};

/// Compiles the exported functions of a lowered module, and what they use. Besides core.reshape, the module
/// may keep calls of core.concat, which extend their first operand in place when nothing else holds it.
Bytecode emit_bytecode(const Module& module, const KernelIdentity& identity = describe);

}  // namespace relay::compiler
