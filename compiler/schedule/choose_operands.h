#pragma once

// Picks a product's micro-kernel and encodings from the catalog.

#include "compiler/schedule/catalog.h"
#include "compiler/schedule/schedule.h"
#include "compiler/tir/kernel.h"
#include "compiler/tir/stored_weights.h"

namespace relay::compiler {

/// A schedule with the smallest encoding that holds the weights, and the fastest micro-kernel that is exact
/// for it. Its tile and blocks are still to be planned. `weights` is empty unless they are to be packed, and
/// `rounding` names the encoding to which they may be rounded.
ProductSchedule choose_operands(const Kernel& kernel, const StoredWeights& weights, const Catalog& catalog,
                                std::string_view rounding);

/// What choose_operands gave, with a micro-kernel that is made for the product's number of columns, if there
/// is one and it is clearly faster.
std::optional<ProductSchedule> for_few_columns(const Kernel& kernel, ProductSchedule usual,
                                               const Catalog& catalog);

/// What choose_operands gave, on each matrix unit that is exact for the operands. If they `may_round`, also
/// on each micro-kernel that rounds them.
std::vector<ProductSchedule> other_micro_kernels(const Kernel& kernel, const ProductSchedule& usual,
                                                 const Catalog& catalog, bool may_round);

/// For the loop nests that read float32 or float64 in place.
const MicroKernel& float_micro_kernel(const Catalog& catalog, DType type);
/// The matrix unit that takes float32 in parts, and that rounds them or not. Null if there is none.
const MicroKernel* float_matrix_unit(const Catalog& catalog, bool rounds);

}  // namespace relay::compiler
