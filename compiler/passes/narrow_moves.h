#pragma once

#include <span>

#include "compiler/passes/narrow_constant.h"

namespace relay::compiler {

/// What a transpose, a reshape or a slice makes of a narrow constant, as another narrow constant. `shape` is
/// the result's. None for any other operator, or if the result would need far more scales.
std::optional<NarrowConstant> move_narrow_constant(const NarrowConstant& constant, const node::OpCall& move,
                                                   std::span<const int64_t> shape);

}  // namespace relay::compiler
