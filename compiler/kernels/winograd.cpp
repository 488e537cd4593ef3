#include "compiler/kernels/winograd.h"

#include <algorithm>
#include <array>

#include "compiler/kernels/plan.h"
#include "compiler/kernels/winograd_weights.h"

namespace relay::compiler {
namespace {

/// Transformed weights are up to four times as large. Past this size the kernel transforms them as it goes,
/// which costs less than reading them from memory would, and keeps the model's size.
constexpr int64_t kMaxTransformedBytes = 4 << 20;
// For one vector at one point of a tile.
constexpr double kDataTransformCycles = 3;
constexpr double kWeightTransformCycles = 1.3;

bool suits_winograd(const ConvolutionKernel& convolution) {
  return convolution.accumulator == DType::Float32 && convolution.groups == 1 &&
         !convolution.sums_are_examined && convolution.axes.size() == 2 &&
         std::all_of(convolution.axes.begin(), convolution.axes.end(),
                     [](const ConvolutionKernel::Axis& axis) {
                       return axis.window == kWinogradWindow && axis.stride == 1 && axis.dilation == 1;
                     });
}

struct Plan {
  Schedule schedule;
  double cycles;
};

std::optional<Plan> plan_tile(const ConvolutionKernel& convolution, int tile, const Target& target) {
  const int64_t channels = convolution.input_channels;
  const int64_t columns = *convolution.channel.extent().constant();
  const int64_t points = int64_t{winograd_side(tile)} * winograd_side(tile);
  const Dim tiles = convolution.batch * ceil_div(convolution.axes[0].output, tile) *
                    ceil_div(convolution.axes[1].output, tile);
  const bool stores_transformed =
      points * channels * columns * int64_t{sizeof(float)} <= kMaxTransformedBytes;
  std::vector<RegisterTile> choices =
      register_tiles(tiles, columns, kMaxIrregularRows, DType::Float32, target);
  if (!stores_transformed) {
    std::erase_if(choices, [&](const RegisterTile& choice) {
      return choice.vectors * target.lanes > std::max(2 * target.lanes, 16);
    });
  }
  const RegisterTile registers = choices.front();
  Schedule schedule{.method = Schedule::Method::Winograd,
                    .rows = registers.rows,
                    .vectors = registers.vectors,
                    .winograd_tile = tile,
                    .packed = true};
  // A block's transformed inputs, and its products for one panel, stay in cache while the weights stream
  // past.
  const int64_t tile_bytes =
      points * (channels + int64_t{registers.vectors} * target.lanes) * int64_t{sizeof(float)};
  schedule.row_block = std::clamp<int64_t>(cache_budget(target) * 3 / 4 / tile_bytes, 24, 96);

  const auto count = double(estimate(tiles));
  const double vectors = double(divide_up(channels, target.lanes) + divide_up(columns, target.lanes));
  double cycles =
      double(points) * (double(channels) * registers.cycles + count * vectors * kDataTransformCycles);
  if (!stores_transformed) {
    // A narrow slice of a narrow panel fits the first-level cache beside its transform. But each slice takes
    // the products through memory once more, which costs the more the more tiles there are.
    const int64_t image_tiles =
        estimate(ceil_div(convolution.axes[0].output, tile) * ceil_div(convolution.axes[1].output, tile));
    schedule.depth_block = image_tiles > registers.rows && channels % 32 == 0 ? 32 : 16;
    if (channels % schedule.depth_block != 0) return std::nullopt;
    schedule.row_block = 64;
    const int64_t blocks = divide_up(estimate(tiles), schedule.row_block);
    cycles += double(blocks * points * channels * divide_up(columns, target.lanes)) * kWeightTransformCycles;
  }
  return Plan{schedule, cycles};
}

using Window = std::array<float, kWinogradTaps>;

/// Rows of (1, p, p * p), and (0, 0, 1) for infinity.
std::vector<std::array<double, kWinogradWindow>> evaluation_rows(int tile) {
  std::vector<std::array<double, kWinogradWindow>> rows = {{1, 0, 0}};
  for (const double point : winograd_points(tile)) {
    rows.push_back({1, point, point * point});
    rows.push_back({1, -point, point * point});
  }
  rows.push_back({0, 0, 1});
  return rows;
}

void store_transformed(const Window& window, std::span<const std::array<double, kWinogradWindow>> rows,
                       float* to, int64_t stride) {
  for (const auto& vertical : rows) {
    std::array<double, kWinogradWindow> line{};
    for (int tap = 0; tap < kWinogradTaps; ++tap)
      line[tap % kWinogradWindow] += vertical[tap / kWinogradWindow] * window[tap];
    for (const auto& horizontal : rows) {
      *to = static_cast<float>(horizontal[0] * line[0] + horizontal[1] * line[1] + horizontal[2] * line[2]);
      to += stride;
    }
  }
}

}  // namespace

std::vector<Schedule> plan_winograd(const ConvolutionKernel& convolution, const NDArray& weights,
                                    const Target& target) {
  if (!suits_winograd(convolution)) return {};
  const double direct_cycles = double(kWinogradTaps * convolution.input_channels) *
                               register_tiles(convolution.pixel.extent(), convolution.channel.extent(),
                                              kMaxIrregularRows, DType::Float32, target)
                                   .front()
                                   .cycles;
  std::vector<Plan> plans;
  for (const int tile : {4, 2}) {
    const std::optional<Plan> plan = plan_tile(convolution, tile, target);
    // A small gain is not worth the larger rounding error.
    if (plan && plan->cycles < 0.85 * direct_cycles) plans.push_back(*plan);
  }
  if (plans.empty() || !mixes_inputs(weights, convolution.input_channels)) return {};
  std::stable_sort(plans.begin(), plans.end(),
                   [](const Plan& a, const Plan& b) { return a.cycles < b.cycles; });
  std::vector<Schedule> schedules;
  for (const Plan& plan : plans) {
    Schedule taller = plan.schedule;
    taller.row_block *= 2;
    schedules.insert(schedules.end(), {plan.schedule, taller});
  }
  return schedules;
}

WinogradLayout::WinogradLayout(int64_t channels, int64_t columns, const Schedule& schedule,
                               const Target& target) {
  const int64_t per_point = channels * round_up(columns, int64_t{schedule.vectors} * target.lanes);
  const int64_t side = winograd_side(schedule.winograd_tile);
  plain = schedule.depth_block == 0 ? side * side * per_point : 0;
  gains = plain + kWinogradTaps * per_point;
  size = gains + channels;
}

NDArray pack_winograd(const NDArray& weights, const ProductShape& shape, const Schedule& schedule,
                      const Target& target) {
  const int64_t channels = *shape.channels.constant();
  const int64_t columns = *shape.columns.constant();
  const int64_t width = int64_t{schedule.vectors} * target.lanes;
  const auto rows = evaluation_rows(schedule.winograd_tile);
  const WinogradLayout layout(channels, columns, schedule, target);
  NDArray packed = NDArray::zeros(DType::Float32, {layout.size});
  std::ranges::copy(channel_gains(weights, channels), packed.data_as<float>() + layout.gains);
  for (int64_t first = 0; first < columns; first += width) {
    float* plain = packed.data_as<float>() + layout.plain + first * kWinogradTaps * channels;
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t column = 0; column < std::min(width, columns - first); ++column) {
        const float* from = weights.data_as<float>() + (first + column) * kWinogradTaps * channels + channel;
        Window window;
        for (int tap = 0; tap < kWinogradTaps; ++tap) window[tap] = from[tap * channels];
        for (int tap = 0; tap < kWinogradTaps; ++tap)
          plain[(channel * kWinogradTaps + tap) * width + column] = window[tap];
        if (layout.plain == 0) continue;
        float* panel = packed.data_as<float>() + first * std::ssize(rows) * std::ssize(rows) * channels;
        store_transformed(window, rows, panel + channel * width + column, channels * width);
      }
    }
  }
  return packed;
}

}  // namespace relay::compiler
