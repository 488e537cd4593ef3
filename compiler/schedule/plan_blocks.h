#pragma once

// Plans a product that may round its rows, by weights that are quantised in blocks.

#include "compiler/schedule/catalog.h"
#include "compiler/schedule/product_shape.h"

namespace relay::compiler {

/// So many neighbours in a row share a scale.
inline int rounded_run(const Packing& packing) { return packing.block_depth % 32 == 0 ? 32 : 16; }

/// `base` is what choose_operands gave. Empty if the target has no block kernel for its weights.
std::vector<Schedule> plan_block_product(const Kernel& kernel, const ProductSchedule& base,
                                         const Catalog& catalog);

}  // namespace relay::compiler
