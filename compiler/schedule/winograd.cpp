#include "compiler/schedule/winograd.h"

#include <algorithm>
#include <array>

#include "compiler/schedule/plan.h"
#include "compiler/schedule/winograd_weights.h"

namespace relay::compiler {
namespace {

/// Transformed weights are up to four times as large. Past this size the kernel transforms them as it goes,
/// which costs less than reading them from memory would, and keeps the model's size.
constexpr int64_t kMaxTransformedBytes = 4 << 20;
// For one vector at one point of a square.
constexpr double kDataTransformCycles = 3;
constexpr double kWeightTransformCycles = 1.3;
/// A smaller gain is not worth the larger rounding error.
constexpr double kLeastGain = 1.18;

bool suits_winograd(const ConvolutionKernel& convolution) {
  return convolution.accumulator == DType::Float32 && convolution.groups == 1 &&
         !convolution.sums_are_examined && convolution.axes.size() == 2 &&
         std::all_of(convolution.axes.begin(), convolution.axes.end(),
                     [](const ConvolutionKernel::Axis& axis) {
                       return axis.window == kWinogradWindow && axis.stride == 1 && axis.dilation == 1;
                     });
}

struct Plan {
  WinogradSchedule schedule;
  double cycles;
};

std::optional<Plan> plan_square(const Kernel& kernel, int square, const ProductSchedule& direct,
                                const Target& target) {
  const auto& convolution = std::get<ConvolutionKernel>(kernel.body);
  const int64_t channels = convolution.input_channels;
  const int64_t columns = *convolution.channel.extent().constant();
  const int64_t points = int64_t{winograd_side(square)} * winograd_side(square);
  const Dim squares = convolution.batch * ceil_div(convolution.axes[0].output, square) *
                      ceil_div(convolution.axes[1].output, square);
  // Weights that the model stores narrow stay so.
  const bool stores_transformed =
      direct.packing->encoding.stored == DType::Float32 &&
      points * channels * columns * int64_t{sizeof(float)} <= kMaxTransformedBytes;
  std::vector<RegisterTile> choices =
      register_tiles(squares, columns, kMaxIrregularRows, direct.tile.micro_kernel, target);
  if (!stores_transformed) {
    std::erase_if(choices, [&](const RegisterTile& choice) {
      return choice.vectors * target.lanes > std::max(2 * target.lanes, 16);
    });
  }
  const RegisterTile registers = choices.front();
  WinogradSchedule schedule{.tile = registers, .packing = *direct.packing, .square = square};
  // A block's transformed inputs, and its products for one panel, stay in cache while the weights stream
  // past.
  const int64_t square_bytes =
      points * (channels + int64_t{registers.vectors} * target.lanes) * int64_t{sizeof(float)};
  schedule.square_block = std::clamp<int64_t>(target.cache_budget() * 3 / 4 / square_bytes, 24, 96);

  const auto count = double(typical(squares, kernel));
  const double tile_cycles = registers.cycles * count / double(std::max<int64_t>(estimate(squares), 1));
  const double vectors = double(divide_up(channels, target.lanes) + divide_up(columns, target.lanes));
  double cycles = double(points) * (double(channels) * tile_cycles + count * vectors * kDataTransformCycles);
  if (!stores_transformed) {
    // A narrow slice of a narrow panel fits the first-level cache beside its transform. But each slice takes
    // the products through memory once more, which costs the more the more squares there are.
    const int64_t image_squares =
        estimate(ceil_div(convolution.axes[0].output, square) * ceil_div(convolution.axes[1].output, square));
    schedule.channel_slice = image_squares > registers.rows && channels % 32 == 0 ? 32 : 16;
    if (channels % schedule.channel_slice != 0) return std::nullopt;
    schedule.square_block = 64;
    const int64_t blocks = divide_up(typical(squares, kernel), schedule.square_block);
    cycles += double(blocks * points * channels * divide_up(columns, target.lanes)) * kWeightTransformCycles;
  }
  return Plan{schedule, cycles};
}

using Window = std::array<float, kWinogradTaps>;

/// Rows of (1, p, p * p), and (0, 0, 1) for infinity.
std::vector<std::array<double, kWinogradWindow>> evaluation_rows(int square) {
  std::vector<std::array<double, kWinogradWindow>> rows = {{1, 0, 0}};
  for (const double point : winograd_points(square)) {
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

/// Stores the weights of every filter transformed, as (panel, point, channel, column).
void transform_filters(const NDArray& weights, int64_t channels, int square, int64_t width, float* to) {
  const auto rows = evaluation_rows(square);
  const int64_t panel_size = std::ssize(rows) * std::ssize(rows) * channels * width;
  const int64_t columns = weights.size() / (kWinogradTaps * channels);
  for (int64_t first = 0; first < columns; first += width, to += panel_size) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t column = 0; column < std::min(width, columns - first); ++column) {
        const float* from = weights.data_as<float>() + (first + column) * kWinogradTaps * channels + channel;
        Window window;
        for (int tap = 0; tap < kWinogradTaps; ++tap) window[tap] = from[tap * channels];
        store_transformed(window, rows, to + channel * width + column, channels * width);
      }
    }
  }
}

}  // namespace

Method plan_winograd(const Kernel& kernel, const StoredWeights& weights, const ProductSchedule& direct,
                     const Target& target) {
  const auto& convolution = std::get<ConvolutionKernel>(kernel.body);
  // The transforms lay their results out for steps of one channel.
  if (!suits_winograd(convolution) || direct.tile.micro_kernel.step_depth != 1) return {};
  std::vector<Plan> plans;
  for (const int square : {4, 2}) {
    const std::optional<Plan> plan = plan_square(kernel, square, direct, target);
    if (plan && plan->cycles * kLeastGain < direct_cycles(kernel, direct, target)) plans.push_back(*plan);
  }
  if (plans.empty() || !mixes_inputs(as_float32(weights), convolution.input_channels)) return {};
  std::stable_sort(plans.begin(), plans.end(),
                   [](const Plan& a, const Plan& b) { return a.cycles < b.cycles; });
  std::vector<Schedule> schedules;
  for (const Plan& plan : plans) {
    WinogradSchedule taller = plan.schedule;
    taller.square_block *= 2;
    schedules.insert(schedules.end(), {plan.schedule, taller});
  }
  return {plans.front().cycles * kLeastGain, schedules};
}

WinogradLayout::WinogradLayout(int64_t channels, int64_t columns, const WinogradSchedule& schedule,
                               const Target& target)
    : panels(schedule.packing, schedule.tile, channels * kWinogradTaps, columns, target) {
  const int64_t side = winograd_side(schedule.square);
  plain = schedule.channel_slice == 0 ? side * side * channels * panels.panels * panels.width : 0;
  gains = plain + panels.panels * panels.bytes / int64_t{sizeof(float)};
  size = gains + channels;
}

NDArray pack_winograd(const StoredWeights& weights, const ProductShape& shape,
                      const WinogradSchedule& schedule, const Target& target) {
  const int64_t channels = *shape.channels.constant();
  const int64_t columns = *shape.columns.constant();
  const WinogradLayout layout(channels, columns, schedule, target);
  const NDArray wide = as_float32(weights);
  NDArray packed = NDArray::zeros(DType::Float32, {layout.size});
  float* const start = packed.data_as<float>();
  if (schedule.channel_slice == 0)
    transform_filters(wide, channels, schedule.square, layout.panels.width, start);
  const StoredWeights source = source_for(schedule.packing, weights);
  pack_matrix({.weights = &source,
               .runs = channels,
               .run_stride = 1,
               .run_length = kWinogradTaps,
               .stride = channels,
               .padded_run_length = kWinogradTaps,
               .columns = columns,
               .column_stride = kWinogradTaps * channels},
              layout.panels, reinterpret_cast<std::byte*>(start + layout.plain));
  std::ranges::copy(channel_gains(wide, channels), start + layout.gains);
  return packed;
}

}  // namespace relay::compiler
