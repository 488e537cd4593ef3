#include "compiler/schedule/plan_blocks.h"

#include <algorithm>

#include "compiler/schedule/choose_operands.h"
#include "compiler/schedule/plan_unit.h"

namespace relay::compiler {

std::vector<Schedule> plan_block_product(const Kernel& kernel, const ProductSchedule& base,
                                         const Catalog& catalog) {
  const auto& matmul = std::get<MatMulKernel>(kernel.body);
  if (!base.packing || !base.packing->encoding.levels || !ProductShape(kernel).right_batch().empty() ||
      StridedMatrix(matmul.left, matmul.row, matmul.depth).column_stride != Dim(1))
    return {};
  const int run = rounded_run(*base.packing);
  const auto block_kernel = std::ranges::find_if(catalog.block_kernels, [&](const BlockKernel& each) {
    return each.level_bits >= base.packing->encoding.bits;
  });
  if (block_kernel == catalog.block_kernels.end() || base.packing->block_depth % run != 0 ||
      floor_mod(matmul.depth.extent(), run) != Dim(0))
    return {};

  std::vector<Schedule> schedules;
  for (ProductSchedule on_unit : other_micro_kernels(kernel, base, catalog, true)) {
    const MicroKernel& micro = on_unit.tile.micro_kernel;
    if (!micro.unit || !micro.rounds || provably(matmul.row.extent() < kMinRowsForUnitOverBlocks)) continue;
    on_unit.block_kernel = *block_kernel;
    on_unit.most_vector_rows = 0;
    std::ranges::copy(plan_unit_product(kernel, on_unit, catalog.target).schedules,
                      std::back_inserter(schedules));
  }
  ProductSchedule on_vectors = base;
  on_vectors.block_kernel = *block_kernel;
  on_vectors.tile.vectors = 2;
  schedules.emplace_back(on_vectors);
  return schedules;
}

}  // namespace relay::compiler
