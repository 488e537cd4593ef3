#include "compiler/schedule/resize.h"

#include "compiler/schedule/plan.h"
#include "compiler/support/overloaded.h"

namespace relay::compiler {
namespace {

// These bound the code and the scratch memory, far above any useful schedule.
constexpr int64_t kMaxResizedRows = 32;
constexpr int64_t kMaxResizedVectors = 4;
constexpr int64_t kMaxResizedBlock = 1 << 20;

bool are_bounded(const ScheduleSizes& sizes) {
  const auto is_within = [](int64_t size, int64_t most) { return size >= 1 && size <= most; };
  return is_within(sizes.rows, kMaxResizedRows) && is_within(sizes.vectors, kMaxResizedVectors) &&
         is_within(sizes.row_block, kMaxResizedBlock) && is_within(sizes.panel_block, kMaxResizedBlock) &&
         (sizes.depth_block == 0 || is_within(sizes.depth_block, kMaxResizedBlock));
}

bool resize(TileShape& tile, const ScheduleSizes& sizes) {
  const MicroKernel& micro = tile.micro_kernel;
  if (micro.unit || micro.only_columns != 0) return sizes.rows == tile.rows && sizes.vectors == tile.vectors;
  tile.rows = int(sizes.rows);
  tile.vectors = int(sizes.vectors);
  return tile.rows % micro.row_group == 0;
}

bool resize(ProductSchedule& product, const ScheduleSizes& sizes, const Kernel& kernel) {
  product.row_block = sizes.row_block;
  product.panel_block = sizes.panel_block;
  product.depth_block = sizes.depth_block;
  product.rows_outermost = sizes.rows_outermost;
  const bool keeps_panels = !product.tile.micro_kernel.unit || product.packing || !sizes.rows_outermost;
  return resize(product.tile, sizes) && keeps_panels && (sizes.depth_block == 0 || may_cut_depth(product)) &&
         sizes.depth_block % ProductShape(kernel, product).group_steps == 0;
}

}  // namespace

std::optional<Schedule> resized(const Schedule& candidate, const ScheduleSizes& sizes, const Kernel& kernel) {
  if (!are_bounded(sizes)) return std::nullopt;
  Schedule schedule = candidate;
  const bool works = std::visit(
      Overloaded{[&](ProductSchedule& product) { return resize(product, sizes, kernel); },
                 [](RowByRowSchedule&) { return true; },
                 [&](DepthwiseSchedule& depthwise) {
                   depthwise.pixels = int(sizes.rows);
                   return true;
                 },
                 [&](WinogradSchedule& winograd) {
                   winograd.square_block = sizes.row_block;
                   return resize(winograd.tile, sizes);
                 },
                 [&](AttentionSchedule& attention) {
                   attention.panel_block = sizes.panel_block;
                   attention.position_block = sizes.depth_block;
                   return resize(attention.tile, sizes) && sizes.vectors != 3 && sizes.depth_block > 0;
                 }},
      schedule);
  return works ? std::optional(schedule) : std::nullopt;
}

}  // namespace relay::compiler
