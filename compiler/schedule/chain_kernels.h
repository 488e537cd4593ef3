#pragma once

#include "compiler/schedule/pack_weights.h"
#include "compiler/schedule/target.h"

namespace relay::compiler {

/// Joins two contractions into a ChainKernel where the tensor between them is too large for the cache, and
/// their weights are small enough to stay there: a narrow feed-forward pair, or an inverted bottleneck. Large
/// weights would be read again for every band, which costs more than the tensor's trip through memory. Runs
/// before kernels are shared, while each call's sizes are its kernel's own symbols.
void chain_kernels(Module& module, TargetVariants& variants, const Target& target);

}  // namespace relay::compiler
