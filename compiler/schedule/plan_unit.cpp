#include "compiler/schedule/plan_unit.h"

#include <algorithm>

#include "compiler/schedule/unit_grid.h"

namespace relay::compiler {
namespace {

// Cycles for one line: to copy it, to make it of a part of float32 rows, and to make it of a part of a panel.
constexpr double kCopiedLineCycles = 2;
constexpr double kRowPartCycles = 4;
constexpr double kColumnPartCycles = 1.5;
constexpr double kFirstPanelLineCycles = 8;
/// To find a position's pixel, where that is not the position itself.
constexpr double kLocatedPositionCycles = 12;
/// For one vector of sums to pass through memory on its way to the epilogue.
constexpr double kStoredSumCycles = 3;

/// A deeper piece of a panel gains nothing, and leaves less of the cache to the rows.
constexpr int64_t kMaxPieceBytes = 144 << 10;
constexpr int64_t kMaxBlockRows = 512;
/// From so many rows on, it pays to keep small weights in cache and let the rows stream past.
constexpr int64_t kManyRows = 256;

class UnitPlanner {
 public:
  UnitPlanner(const Kernel& kernel, const ProductSchedule& base, const Target& target)
      : base_(base),
        unit_(*base.tile.micro_kernel.unit),
        shape_(kernel, base),
        grid_(kernel, shape_),
        cache_bytes_(target.core.second_level.bytes),
        width_(int64_t{unit_.vectors} * target.lanes),
        group_bytes_(int64_t{unit_.planes()} * target.lanes * size_of(DType::Float32)),
        runs_(typical(grid_.runs, kernel)),
        run_length_(typical(grid_.run_length, kernel)),
        reach_(grid_.has_margins ? typical(grid_.reach, kernel) : 0),
        tap_groups_(divide_up(typical(shape_.tap_steps(), kernel), unit_.steps)),
        groups_(tap_groups_ * shape_.taps),
        panels_(divide_up(typical(shape_.columns, kernel), width_)) {
    base_.tile.rows = unit_.rows;
    base_.tile.vectors = unit_.vectors;
  }

  Method plan() const {
    const int64_t weight_bytes = panels_ * groups_ * group_bytes_ * width_;
    const bool may_reside = base_.packing && weight_bytes <= cache_bytes_ / 4;
    const bool resides = may_reside && (runs_ * run_length_ >= kManyRows || !shape_.rows.is_constant()) &&
                         (runs_ * run_length_ >= kManyRows || weight_bytes <= cache_bytes_ / 16);
    const int64_t deepest = kMaxPieceBytes / (group_bytes_ * width_);
    std::vector<ProductSchedule> schedules = {streamed(deepest), streamed(deepest * 2 / 3),
                                              streamed(deepest / 3)};
    if (may_reside) schedules.insert(resides ? schedules.begin() : schedules.end(), resident());
    return {cycles_of(schedules.front()), {schedules.begin(), schedules.end()}};
  }

 private:
  int64_t whole_tiles(int64_t rows) const { return std::max<int64_t>(rows / unit_.rows, 1) * unit_.rows; }

  /// The most rows whose lines fit in so many bytes. Windows overlap the next block, which limits how short a
  /// block should be.
  int64_t rows_within(int64_t bytes, int64_t groups, int64_t most) const {
    const int64_t fitting = bytes / (groups * grid_.phases * group_bytes_) - reach_;
    return whole_tiles(std::max(std::min(fitting, most), std::min(4 * reach_, 4 * kMaxBlockRows)));
  }

  ProductSchedule resident() const {
    ProductSchedule schedule = base_;
    schedule.rows_outermost = true;
    schedule.panel_block = panels_;
    schedule.row_block = rows_within(cache_bytes_ / 16, tap_groups_, kMaxBlockRows / 4);
    return schedule;
  }

  ProductSchedule streamed(int64_t deepest) const {
    ProductSchedule schedule = base_;
    const int64_t pass_groups = divide_up(groups_, divide_up(groups_, deepest));
    const bool has_passes = pass_groups < groups_;
    if (has_passes) schedule.depth_block = pass_groups * unit_.steps;
    // Between passes the sums of a block need room too.
    schedule.row_block = rows_within(cache_bytes_ * (has_passes ? 7 : 9) / 16,
                                     shape_.taps == 1 ? pass_groups : tap_groups_, kMaxBlockRows);
    const int64_t block_rows = std::min(round_up(runs_ * run_length_, unit_.rows), schedule.row_block);
    schedule.panel_block =
        std::max<int64_t>(cache_bytes_ * 3 / 8 / (block_rows * width_ * size_of(shape_.accumulator)), 1);
    return schedule;
  }

  double cycles_of(const ProductSchedule& schedule) const {
    const MicroKernel& micro = base_.tile.micro_kernel;
    const auto rows = double(runs_ * round_up(run_length_, micro.row_group));
    const auto blocks = double(divide_up(runs_ * run_length_, schedule.row_block));
    const auto vectors = double(panels_ * unit_.vectors);
    const double row_lines =
        (rows + blocks * double(reach_)) * double(grid_.phases * tap_groups_ * unit_.planes());
    double cycles = rows * vectors * (double(groups_ * unit_.steps) * micro.cycles + kStoredSumCycles) +
                    row_lines * (unit_.parts ? kRowPartCycles : kCopiedLineCycles);
    if (!grid_.is_plain())
      cycles += (rows + blocks * double(reach_)) * double(grid_.phases) * kLocatedPositionCycles;
    if (unit_.parts) {
      const double panel_lines = vectors * double(groups_ * unit_.steps * unit_.planes()) / 2;
      cycles += panel_lines * kColumnPartCycles * (schedule.rows_outermost ? 1 : blocks);
      // No tile runs beside the first panel's parts, or has fetched its weights.
      cycles += panel_lines / double(panels_) * kFirstPanelLineCycles;
    }
    return cycles;
  }

  ProductSchedule base_;
  const MatrixUnit unit_;
  const ProductShape shape_;
  const UnitGrid grid_;
  const int64_t cache_bytes_;
  const int64_t width_;
  /// Of one row or column, over all the planes.
  const int64_t group_bytes_;
  const int64_t runs_;
  const int64_t run_length_;
  const int64_t reach_;
  const int64_t tap_groups_;
  const int64_t groups_;
  const int64_t panels_;
};

}  // namespace

Method plan_unit_product(const Kernel& kernel, const ProductSchedule& base, const Target& target) {
  Method method = UnitPlanner(kernel, base, target).plan();
  method.cycles += weight_cycles(kernel, base);
  return method;
}

}  // namespace relay::compiler
