#pragma once

#include <memory>

#include "compiler/text/linker.h"

namespace relay::compiler::text {

/// Reads a `kernel` declaration. Its sizes have the names that the text gives them. No run of it can touch
/// memory outside its buffers, or leave part of an output unwritten.
std::shared_ptr<const Kernel> parse_kernel(Linker& linker, const Declaration& declaration);

}  // namespace relay::compiler::text
