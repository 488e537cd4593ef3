// float32 with so few columns that a vector across them would be mostly empty. The lanes run along the depth
// instead, and are added up at the end of each run.

#include "compiler/llvm/contraction/tile.h"
#include "compiler/schedule/catalog.h"

namespace relay::compiler::codegen {
namespace {

template <int kColumns>
void add_dot_products(const TileRun& run) {
  const Tile& tile = run.tile();
  const int lanes = current_target().lanes;
  const Tile partial(DType::Float32, tile.rows(), kColumns);
  run.for_each_step([&](const TileStep& step) {
    const Value columns = step.right(0);
    for (int row = 0; row < tile.rows(); ++row) {
      const Value elements = step.left(row).load(lanes);
      for (int i = 0; i < kColumns; ++i)
        partial.set(row, i, multiply_add(elements, slice(columns, i * lanes, lanes), partial.get(row, i)));
    }
  });
  for (int row = 0; row < tile.rows(); ++row) {
    Value totals = Value::zero(DType::Float32, lanes);
    for (int i = 0; i < kColumns; ++i) totals = insert(totals, i, sum_lanes(partial.get(row, i)));
    tile.set(row, 0, tile.get(row, 0) + totals);
  }
}

template <int kColumns>
MicroKernel of_dot_products(const Target& target) {
  return {.name = "float32-dots",
          .left = DType::Float32,
          .right = DType::Float32,
          .accumulator = DType::Float32,
          .only_columns = kColumns,
          .step_depth = target.lanes,
          .spare_registers = target.has_fma() ? 1 : 2,
          .cycles = 0.5 * kColumns,
          .run_cycles = 5 * kColumns,
          .emit = add_dot_products<kColumns>};
}

}  // namespace

void add_float32_dot_products(Catalog& catalog) {
  const Target& target = catalog.target;
  catalog.micro_kernels.insert(catalog.micro_kernels.end(),
                               {of_dot_products<1>(target), of_dot_products<2>(target),
                                of_dot_products<3>(target), of_dot_products<4>(target)});
}

}  // namespace relay::compiler::codegen
