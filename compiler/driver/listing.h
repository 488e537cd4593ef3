#pragma once

#include <string>
#include <string_view>

#include "compiler/driver/compile.h"
#include "compiler/text/print.h"

namespace relay::compiler {

/// A typed module as text, at one stage of compiling: relay, optimized, lowered, llvm or asm.
std::string listing(Module module, std::string_view stage, const CompileOptions& options,
                    const ListedWeights& weights = {});

/// The module as text, after any pass, without its weights. `target` is the first of those that it is
/// compiled for.
std::string print_after_pass(const Module& module, const Target& target);

}  // namespace relay::compiler
