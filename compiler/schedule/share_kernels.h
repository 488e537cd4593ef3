#pragma once

#include "compiler/schedule/pack_weights.h"

namespace relay::compiler {

/// Makes one kernel of those that differ only in how their lengths are computed, or only in constants, as the
/// steps of an unrolled loop do. Each call then passes the differences as sizes. A kernel that is like no
/// other is left alone, since its generator can use all that is known of it.
/// Runs after scheduling, so tuning records and schedules see each kernel as the model has it.
void share_kernels(Module& module, TargetVariants& variants);

}  // namespace relay::compiler
