#pragma once

#include "compiler/llvm/map/map_loops.h"

namespace relay::compiler::codegen {

/// How a map's loops are nested and vectorised.
struct MapPlan {
  /// Outermost first. A loop that reductions do not depend on comes after those that they do.
  std::vector<Dim> order;
  /// The place in `order` of the loop that has lanes. Without one, only reductions use vectors.
  std::optional<size_t> vector_level;
  int lanes = 1;
  /// The lanes run along the last loop but one, and are transposed on their way to the output.
  bool transposes = false;
  /// How many of the outer loops threads may share out without repeating a reduction.
  size_t parallel_levels = 0;
  /// The time on one core, with typical values for unknown sizes.
  double cycles = 0;
};

MapPlan plan_map(KernelCode& code, const MapLoops& map);

}  // namespace relay::compiler::codegen
