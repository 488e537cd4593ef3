#pragma once

#include "compiler/schedule/kernel_rewriter.h"

namespace relay::compiler {

/// The kernel with a size of its own for each length, and each other quotient or choice, that does not depend
/// on its loops. Two layers then have the same description, however their lengths came about.
GeneralKernel with_plain_sizes(std::span<const std::shared_ptr<const Kernel>> variants);

}  // namespace relay::compiler
