#pragma once

// The back end's whole interface. Every function may be called repeatedly, and from any thread.

#include <span>
#include <string>

#include "compiler/schedule/target.h"
#include "compiler/tir/kernel.h"

namespace relay::compiler {

/// The bytes of a shared object whose kKernelTableSymbol holds one KernelFunction for each kernel, in order.
/// They do not depend on `threads`, for which 0 means every CPU that the process may use.
std::string generate_library(std::span<const Kernel* const> kernels, const Target& target, int threads = 0);

enum class Listing { LlvmIr, Assembly };

/// The same code as text, for people.
std::string generate_listing(std::span<const Kernel* const> kernels, const Target& target, Listing listing);

}  // namespace relay::compiler
