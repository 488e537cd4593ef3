#include "compiler/schedule/plan.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace relay::compiler {
namespace {

/// The cycles from the start of a multiply-add to its result.
constexpr double kLatency = 4;
/// MicroKernel::cycles for one instruction.
constexpr double kMultiplyAddCycles = 0.5;
// Loads that fit beside the arithmetic still cost a little, as do the bytes that they pull from cache.
constexpr double kCyclesPerLoad = 0.04;
constexpr double kCyclesPerByte = 0.004;

constexpr int kMaxVectors = 4;
/// A shorter tile would lose more than conflicts in the cache cost it.
constexpr int kLeastCappedRows = 6;
/// Up to this many rows, packing a right operand at run time costs more than it saves.
constexpr int kMaxSingleRows = 3;

/// An unknown number of columns is planned for as this many: with few, the product is soon done anyway.
constexpr int64_t kTypicalColumns = 256;
/// Up to this many steps, a product spends much of its time writing the output.
constexpr int64_t kMaxShallowSteps = 64;

double step_cycles(double rows, int vectors, const Target& target) {
  const double loads = rows + vectors;
  const double bytes = (rows + vectors * target.lanes) * sizeof(float);
  return std::max({rows * vectors / target.core.multiply_adds, loads / target.core.loads, kLatency}) +
         loads * kCyclesPerLoad + bytes * kCyclesPerByte;
}

int max_tile_rows(const Kernel& kernel, const ProductShape& shape, const MicroKernel& micro,
                  const Target& target) {
  const auto* matmul = std::get_if<MatMulKernel>(&kernel.body);
  const Dim stride = matmul ? StridedMatrix(matmul->left, matmul->row, matmul->depth).row_stride
                            : shape.channels * std::get<ConvolutionKernel>(kernel.body).axes.back().stride;
  int rows = matmul && shape.rows.is_constant() && stride.is_constant() ? kMaxRegularRows : kMaxIrregularRows;
  const bool may_copy_rows = matmul && estimate(shape.columns) >= kMinColumnsForCopy;
  while (!may_copy_rows && rows > kLeastCappedRows &&
         rows_conflict(stride * size_of(micro.left), rows, target))
    --rows;
  return rows;
}

/// The bytes of the left operand that each further row brings into cache.
int64_t row_bytes(const Kernel& kernel, const ProductShape& shape, const MicroKernel& micro) {
  int64_t bytes = estimate(shape.tap_steps()) * micro.row_step_bytes();
  if (const auto* convolution = std::get_if<ConvolutionKernel>(&kernel.body)) {
    for (const ConvolutionKernel::Axis& axis : convolution->axes) bytes *= std::min(axis.stride, axis.window);
  }
  return std::max<int64_t>(bytes, 1);
}

/// Weights that fit in cache stay there while the rows stream past, and the output is written in order.
ProductSchedule with_resident_weights(ProductSchedule schedule, int64_t panels, int64_t row_size,
                                      const Target& target) {
  schedule.rows_outermost = true;
  schedule.panel_block = panels;
  schedule.row_block = std::clamp<int64_t>(target.cache_budget() / 4 / row_size, 48, 768);
  return schedule;
}

/// Larger weights stream past a block of rows, once for each block. So blocks are tall, and the depth is cut
/// where a panel would no longer stay in cache from one tile to the next.
ProductSchedule with_streamed_weights(ProductSchedule schedule, const ProductShape& shape, int64_t row_size,
                                      int64_t panel_budget, const Target& target) {
  const MicroKernel& micro = schedule.tile.micro_kernel;
  const int64_t steps = estimate(shape.steps());
  const int64_t step_bytes = int64_t{schedule.tile.vectors} * target.lanes * micro.column_step_bytes();
  const int64_t passes = divide_up(steps * step_bytes, panel_budget);
  // An unknown depth is cut in case it is large.
  if (may_cut_depth(schedule) && (passes > 1 || !shape.steps().is_constant())) {
    const int64_t unit = std::max(4, shape.group_steps);
    schedule.depth_block = shape.steps().is_constant() ? round_up(divide_up(steps, passes), unit)
                                                       : panel_budget / step_bytes / unit * unit;
    if (shape.taps == 1) row_size = std::min(row_size, schedule.depth_block * micro.row_step_bytes());
  }
  schedule.row_block = std::clamp<int64_t>(target.cache_budget() / row_size, 256, 768);
  const int64_t block_rows = std::clamp<int64_t>(estimate(shape.rows), 1, schedule.row_block);
  // Between passes the sums of a block wait in scratch. Panels that the kernel makes are there too.
  const int64_t sum_bytes = int64_t{schedule.tile.vectors} * target.lanes * size_of(shape.accumulator);
  schedule.panel_block = shares_packed_panels(schedule)
                             ? std::max<int64_t>(target.cache_budget() / 2 / (block_rows * sum_bytes), 1)
                             : 1;
  return schedule;
}

/// Writes the output in long runs along its rows, from as many panels as the kernel can keep in cache.
ProductSchedule with_shallow_panels(ProductSchedule schedule, int64_t panel_bytes, const Target& target) {
  schedule.rows_outermost = true;
  schedule.panel_block = std::max<int64_t>(target.cache_budget() / 4 / panel_bytes, 1);
  schedule.row_block = 768;
  return schedule;
}

/// How much of a panel a pass may take, the likeliest first. Short passes keep a block of rows in the
/// second-level cache, and the shortest keep the panel in the first.
std::array<int64_t, 3> panel_budgets(const Target& target) {
  const int64_t whole = target.cache_budget();
  const int64_t nearest = target.core.first_level.bytes * 2 / 3;
  if (target.core.has_fast_third_level) return {whole, whole / 8, nearest};
  return {whole / 8, nearest, whole};
}

bool may_go_row_by_row(const Kernel& kernel, const ProductShape& shape) {
  const auto* matmul = std::get_if<MatMulKernel>(&kernel.body);
  return matmul != nullptr && is_float(shape.accumulator) &&
         suits_matvec(StridedMatrix(matmul->left, matmul->row, matmul->depth).column_stride, shape.right);
}

}  // namespace

std::vector<RegisterTile> register_tiles(const Dim& rows, const Dim& columns, int max_rows,
                                         const MicroKernel& micro, const Target& target) {
  if (const int count = micro.only_columns; count != 0)
    return {{{micro, std::min((target.registers - count - micro.spare_registers) / count, max_rows), 1}, 0}};
  const int registers_per_vector = micro.column_step_bytes() / int{sizeof(float)};
  std::vector<RegisterTile> tiles;
  for (int vectors = 1; vectors <= kMaxVectors; ++vectors) {
    const int for_sums = target.registers - vectors * registers_per_vector - micro.spare_registers;
    const int row_registers = vectors * micro.registers_per_sum();
    const int most = std::min(for_sums / row_registers, max_rows) / micro.row_group * micro.row_group;
    if (most < 1) break;
    const int64_t width = int64_t{vectors} * target.lanes;
    // An unknown extent wastes half a tile on average.
    const double panels = columns.is_constant() ? double(divide_up(*columns.constant(), width))
                                                : double(estimate(columns)) / double(width) + 0.5;
    // A few rows take several panels at once, whatever their width. Planning as if for many gives the same
    // weights the same packing in every kernel that uses them.
    const int64_t height =
        rows.is_constant() && *rows.constant() >= 4 ? *rows.constant() : int64_t{most} * 32;
    const auto count = double(divide_up(height, most));
    const double cycles = count * panels * step_cycles(double(height) / count, row_registers, target);
    tiles.push_back(
        {{micro, most, vectors}, cycles * double(std::max<int64_t>(estimate(rows), 1)) / double(height)});
  }
  std::stable_sort(tiles.begin(), tiles.end(),
                   [](const auto& a, const auto& b) { return a.cycles < b.cycles; });
  return tiles;
}

bool rows_conflict(const Dim& stride_bytes, int rows, const Target& target) {
  constexpr int kWaysForThePanel = 2;
  const Cache& cache = target.core.first_level;
  const std::optional<int64_t> stride = stride_bytes.constant();
  if (!stride || *stride <= kCacheLine) return false;
  const int64_t sets = cache.way_bytes() / std::gcd(*stride, cache.way_bytes());
  return divide_up(rows, sets) > std::max<int64_t>(cache.ways - kWaysForThePanel, 1);
}

bool suits_matvec(const Dim& vector_stride, const StridedMatrix& matrix) {
  return (matrix.row_stride == Dim(1) && vector_stride == Dim(1)) || matrix.column_stride == Dim(1);
}

double direct_cycles(const Kernel& kernel, const ProductSchedule& base, const Target& target) {
  const ProductShape shape(kernel, base);
  const MicroKernel& micro = base.tile.micro_kernel;
  const std::vector<RegisterTile> tiles = register_tiles(
      typical(shape.rows, kernel), typical(shape.columns, kernel), kMaxIrregularRows, micro, target);
  return tiles.front().cycles * double(typical(shape.steps(), kernel)) * micro.cycles / kMultiplyAddCycles;
}

double weight_cycles(const Kernel& kernel, const ProductSchedule& schedule) {
  constexpr double kBitsPerCycle = 128;
  if (!schedule.packing || !std::holds_alternative<MatMulKernel>(kernel.body)) return 0;
  const ProductShape shape(kernel);
  return double(typical(shape.channels * shape.columns, kernel)) * schedule.packing->encoding.bits /
         kBitsPerCycle;
}

Method plan_product(const Kernel& kernel, const ProductSchedule& base, const Target& target) {
  const ProductShape shape(kernel, base);
  const MicroKernel& micro = base.tile.micro_kernel;
  const int64_t row_size = row_bytes(kernel, shape, micro);
  const int64_t budget = target.cache_budget();
  std::vector<RegisterTile> tiles =
      register_tiles(shape.rows, shape.columns.constant().value_or(kTypicalColumns),
                     max_tile_rows(kernel, shape, micro, target), micro, target);
  if (shape.columns.is_constant() && tiles.size() > 2) tiles.resize(2);

  std::vector<Schedule> schedules;
  for (const RegisterTile& tile : tiles) {
    ProductSchedule schedule = base;
    schedule.tile = tile;
    if (!base.packing && may_go_row_by_row(kernel, shape)) schedule.most_single_rows = kMaxSingleRows;
    const int64_t width = int64_t{tile.vectors} * target.lanes;
    const int64_t panels = std::max<int64_t>(divide_up(estimate(shape.columns), width), 1);
    const int64_t weight_bytes = panels * width * estimate(shape.steps()) * micro.column_step_bytes();
    const ProductSchedule resident = with_resident_weights(schedule, panels, row_size, target);
    const bool may_reside = schedule.packing && weight_bytes <= budget;
    const bool repays_decoding = !schedule.decodes_once || resident.row_block >= kRowsToHideDecoding;
    // Weights that are very small arrive quickly, so then it costs little to be ready for many rows.
    const bool may_have_many_rows = !shape.rows.is_constant() && weight_bytes <= budget / 4;
    const bool resides =
        may_reside && repays_decoding && (typical(shape.rows, kernel) >= 256 || may_have_many_rows);
    if (resides) schedules.emplace_back(resident);
    if (const int64_t steps = shape.steps().constant().value_or(0);
        !base.packing && steps > 0 && steps <= kMaxShallowSteps)
      schedules.emplace_back(
          with_shallow_panels(schedule, steps * width * micro.column_step_bytes(), target));
    for (const int64_t panel_budget : panel_budgets(target)) {
      schedules.emplace_back(with_streamed_weights(schedule, shape, row_size, panel_budget, target));
    }
    if (may_reside && !resides) schedules.emplace_back(resident);
  }
  return {direct_cycles(kernel, base, target) + weight_cycles(kernel, base), schedules};
}

std::vector<Schedule> plan_depthwise(const ConvolutionKernel& convolution, bool packed,
                                     const Target& target) {
  const Dim& width = convolution.axes.back().output;
  std::vector<Schedule> schedules;
  for (const int most : {target.registers >= 32 ? 14 : 8, target.registers >= 32 ? 8 : 4}) {
    const int64_t pixels = std::max<int64_t>(width.constant().value_or(most), 1);
    schedules.emplace_back(DepthwiseSchedule{int(divide_up(pixels, divide_up(pixels, most))), packed});
  }
  return schedules;
}

std::vector<Schedule> plan_attention(const AttentionKernel& attention, const MicroKernel& micro,
                                     const MicroKernel* unit, const Target& target) {
  // The scores are computed transposed, so a tile's rows are positions and its columns are queries.
  std::vector<RegisterTile> tiles =
      register_tiles(attention.position.extent(), attention.row.extent().constant().value_or(kTypicalColumns),
                     kMaxIrregularRows, micro, target);
  // The softmax takes a panel's width as one vector, which must be a power of two. Short sequences are
  // common, and wide panels would be mostly padding for them.
  std::erase_if(tiles, [&](const RegisterTile& tile) {
    return tile.vectors == 3 || (!attention.row.extent().is_constant() && tile.vectors * target.lanes > 32);
  });
  tiles.resize(2);
  std::vector<Schedule> schedules;
  const auto fills_a_group = [&](const Dim& length) {
    return length.extent().constant().value_or(0) >= unit->unit->steps;
  };
  if (unit != nullptr && fills_a_group(attention.depth) && fills_a_group(attention.column) &&
      !provably(attention.row.extent() < kMinQueriesForUnit)) {
    for (const int64_t positions : {192, 96})
      schedules.emplace_back(AttentionSchedule{tiles[0], 24, positions, *unit});
  }
  for (const RegisterTile& tile : tiles) {
    for (const int64_t positions : {192, 96}) {
      schedules.emplace_back(AttentionSchedule{tile, 256 / (tile.vectors * target.lanes), positions});
    }
  }
  return schedules;
}

}  // namespace relay::compiler
