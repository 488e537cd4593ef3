#include "compiler/schedule/choose_operands.h"

#include <algorithm>

#include "compiler/schedule/plan.h"
#include "compiler/schedule/unit_grid.h"
#include "compiler/schedule/weight_matrix.h"
#include "runtime/error.h"

namespace relay::compiler {
namespace {

/// Whether every value of one type is a value of the other.
bool fits_in(DType from, DType to) {
  return from == to || (is_integer(from) && is_signed(to) && size_of(from) < size_of(to));
}

/// The item of the least cost among those that have one.
template <typename Item, typename Cost>
const Item& cheapest(const std::vector<Item>& items, Cost cost_of) {
  const Item* best = nullptr;
  double least = 0;
  for (const Item& item : items) {
    if (const std::optional<double> cost = cost_of(item); cost && (best == nullptr || *cost < least)) {
      best = &item;
      least = *cost;
    }
  }
  ensure(best != nullptr, "the catalog has nothing for a contraction's types");
  return *best;
}

/// The cycles that one vector of columns takes, with the rows and the depth that the micro-kernel adds.
double padded_cycles(const MicroKernel& micro, const ProductShape& shape) {
  const int64_t rows = round_up(std::max<int64_t>(estimate(shape.rows), 1), micro.row_group);
  const int64_t steps = divide_up(std::max<int64_t>(estimate(shape.channels), 1), micro.step_depth);
  return micro.cycles * double(rows) * double(steps);
}

/// `weights` is empty unless they are constants.
const MicroKernel& fastest_micro_kernel(const Catalog& catalog, const Kernel& kernel,
                                        const StoredWeights& weights) {
  const ProductShape shape(kernel);
  const auto* matmul = std::get_if<MatMulKernel>(&kernel.body);
  const DType left = kernel.buffers[matmul ? matmul->left.buffer : 0].dtype;
  const DType right = kernel.buffers[shape.right.buffer].dtype;
  return cheapest(catalog.micro_kernels, [&](const MicroKernel& micro) -> std::optional<double> {
    const bool is_exact = micro.accumulator == shape.accumulator && fits_in(left, micro.left) &&
                          fits_in(right, micro.right) &&
                          (micro.weight_limit == 0 || (weights && are_within(weights, micro.weight_limit)));
    const bool suits = micro.only_columns == 0 && !micro.unit;
    return is_exact && suits ? std::optional(padded_cycles(micro, shape)) : std::nullopt;
  });
}

/// For operands that arrive at run time, and are stored as the micro-kernel reads them.
const Encoding& run_time_encoding(const Catalog& catalog, DType type) {
  return cheapest(catalog.encodings, [&](const Encoding& encoding) -> std::optional<double> {
    return encoding.encode && encoding.decoded == type ? std::optional(encoding.bits) : std::nullopt;
  });
}

Packing smallest_packing(const Kernel& kernel, const StoredWeights& weights, const Catalog& catalog,
                         std::string_view rounding) {
  const ProductShape shape(kernel);
  const DType type = kernel.buffers[shape.right.buffer].dtype;
  const std::optional<int64_t> block_depth = scale_block_depth(weights, shape);
  const int64_t channels = *shape.channels.constant();
  const auto* convolution = std::get_if<ConvolutionKernel>(&kernel.body);
  // The rows that a depthwise stage computes have no room for padding.
  const bool can_pad = convolution == nullptr || convolution->depthwise.empty();

  std::vector<Packing> packings;
  for (const Encoding& encoding : catalog.encodings) {
    if (encoding.decoded != type || (!can_pad && channels % encoding.group_depth != 0)) continue;
    const bool blocks_match = block_depth && *block_depth % encoding.group_depth == 0 &&
                              (*block_depth == 0 || encoding.column_scales == nullptr);
    const bool may_round = encoding.name == rounding || encoding.stored == DType::Float32;
    if (blocks_match && encoding.holds(weights)) {
      packings.push_back({encoding, *block_depth});
    } else if (may_round && encoding.approximates && encoding.approximates(weights)) {
      packings.push_back({encoding, 0, true});
    }
  }
  return cheapest(packings, [&](const Packing& packing) -> std::optional<double> {
    const int64_t depth = shape.taps * round_up(channels, packing.encoding.group_depth);
    const int64_t blocks = packing.block_depth == 0 ? 1 : divide_up(depth, packing.block_depth);
    // Side data must not talk a caller out of the rounding that was asked for.
    const bool counts_side_data = !packing.is_from_float32;
    return double(depth * packing.encoding.bits +
                  (counts_side_data ? blocks * packing.encoding.side_bytes * 8 : 0));
  });
}

/// Widening a vector of weights takes a multiplier's turn, which a tile of six rows feels. Weights that were
/// rounded on request are for models that wait for memory instead.
bool should_decode_once(const Packing& packing, const ProductShape& shape) {
  constexpr int64_t kLeastRows = 16;
  const bool widens = packing.encoding.stored != packing.encoding.decoded && !packing.is_from_float32;
  if (provably(shape.rows <= 1)) return false;
  return packing.encoding.is_costly || (widens && estimate(shape.rows) >= kLeastRows);
}

/// Up to so many rows, taking the weights apart costs more than a matrix unit saves.
constexpr int kMaxRowsOnVectors = 24;

/// For a matrix unit, or a micro-kernel that rounds.
bool takes_operands(const MicroKernel& micro, const Kernel& kernel, const ProductSchedule& usual) {
  const ProductShape shape(kernel);
  const StridedMatrix left = UnitGrid(kernel, shape).source;
  if (micro.unit && (left.column_stride != Dim(1) || shape.channels.constant().value_or(0) == 0))
    return false;
  // Weights that are stored in fewer bits stay so.
  const bool rounds_weights = usual.packing && usual.packing->encoding.bits >= 16;
  if (micro.right == DType::BFloat16) return rounds_weights;
  if (micro.unit->parts && (provably(shape.rows <= kMaxRowsOnVectors) || (micro.rounds && rounds_weights)))
    return false;
  return micro.left == kernel.buffers[left.buffer].dtype &&
         micro.right == kernel.buffers[shape.right.buffer].dtype;
}

}  // namespace

ProductSchedule choose_operands(const Kernel& kernel, const StoredWeights& weights, const Catalog& catalog,
                                std::string_view rounding) {
  const MicroKernel& micro = fastest_micro_kernel(catalog, kernel, weights);
  ProductSchedule schedule = {.tile = {micro},
                              .activations = run_time_encoding(catalog, micro.left),
                              .scratch_panels = run_time_encoding(catalog, micro.right)};
  if (weights) {
    schedule.packing = smallest_packing(kernel, weights, catalog, rounding);
    schedule.decodes_once = should_decode_once(*schedule.packing, ProductShape(kernel));
  }
  return schedule;
}

std::optional<ProductSchedule> for_few_columns(const Kernel& kernel, ProductSchedule usual,
                                               const Catalog& catalog) {
  const ProductShape shape(kernel);
  const auto* convolution = std::get_if<ConvolutionKernel>(&kernel.body);
  // The rows that a depthwise stage computes have no room for padding.
  if (!usual.packing || (convolution && !convolution->depthwise.empty())) return std::nullopt;
  const bool joins_taps = convolution && convolution->axes.back().dilation == 1;
  const auto run_cycles = [&](const MicroKernel& micro) {
    const int64_t steps = divide_up(*shape.channels.constant(), micro.step_depth);
    return micro.cycles * double(steps * (joins_taps ? convolution->axes.back().window : 1)) +
           micro.run_cycles;
  };
  for (const MicroKernel& micro : catalog.micro_kernels) {
    // Its rows may need copying, so a small gain is none.
    if (shape.columns == micro.only_columns && micro.right == usual.packing->encoding.stored &&
        run_cycles(micro) < 0.6 * run_cycles(usual.tile.micro_kernel)) {
      usual.tile = {micro};
      return usual;
    }
  }
  return std::nullopt;
}

std::vector<ProductSchedule> other_micro_kernels(const Kernel& kernel, const ProductSchedule& usual,
                                                 const Catalog& catalog, bool may_round) {
  const ProductShape shape(kernel);
  const auto* convolution = std::get_if<ConvolutionKernel>(&kernel.body);
  // The rows that a depthwise stage computes are plain float32.
  if (convolution && (!usual.packing || !convolution->depthwise.empty())) return {};
  std::vector<ProductSchedule> schedules;
  for (const MicroKernel& micro : catalog.micro_kernels) {
    if (micro.rounds ? !may_round : !micro.unit) continue;
    if (micro.accumulator != shape.accumulator || !takes_operands(micro, kernel, usual)) continue;
    ProductSchedule schedule = usual;
    schedule.tile = {micro};
    schedule.activations = run_time_encoding(catalog, micro.left);
    schedule.scratch_panels = run_time_encoding(catalog, micro.right);
    if (micro.right == DType::BFloat16) {
      schedule.packing = {schedule.scratch_panels, 0, true};
      schedule.decodes_once = false;
    } else if (micro.unit->parts) {
      schedule.vector_tile = {usual.tile.micro_kernel, kMaxIrregularRows, micro.unit->vectors};
      // A signal may come in short chunks, but an image seldom has so few pixels.
      const bool may_be_few = !shape.rows.is_constant() && (!convolution || convolution->axes.size() == 1);
      schedule.most_vector_rows = may_be_few ? kMaxRowsOnVectors : 0;
    }
    schedules.push_back(schedule);
    schedule.joins_taps = micro.unit && convolution && convolution->groups == 1 &&
                          convolution->axes.back().dilation == 1 && schedule.packing->block_depth == 0;
    const ProductShape joined(kernel, schedule);
    // Vectors read the windows in place, where no zeros follow them.
    const bool suits_vectors =
        schedule.most_vector_rows == 0 || (joined.padded_channels() == joined.channels &&
                                           ProductShape(kernel, usual).padded_channels() == shape.channels);
    if (suits_vectors &&
        joined.steps().constant() < ProductShape(kernel, schedules.back()).steps().constant())
      schedules.push_back(schedule);
  }
  return schedules;
}

const MicroKernel& float_micro_kernel(const Catalog& catalog, DType type) {
  return cheapest(catalog.micro_kernels, [&](const MicroKernel& micro) -> std::optional<double> {
    return micro.left == type && micro.right == type && micro.only_columns == 0 && !micro.unit
               ? std::optional(micro.cycles)
               : std::nullopt;
  });
}

const MicroKernel* float_matrix_unit(const Catalog& catalog, bool rounds) {
  const auto found = std::ranges::find_if(catalog.micro_kernels, [=](const MicroKernel& micro) {
    return micro.unit && micro.unit->parts && micro.rounds == rounds;
  });
  return found == catalog.micro_kernels.end() ? nullptr : &*found;
}

}  // namespace relay::compiler
