#include "compiler/schedule/scheduler.h"

#include <algorithm>
#include <set>

#include "compiler/schedule/choose_operands.h"
#include "compiler/schedule/pack_panels.h"
#include "compiler/schedule/plan.h"
#include "compiler/schedule/plan_blocks.h"
#include "compiler/schedule/plan_unit.h"
#include "compiler/schedule/winograd.h"
#include "compiler/support/overloaded.h"

namespace relay::compiler {
namespace {

/// Whether the kernel reads the buffer as anything but its right operand.
bool has_other_use(const Kernel& kernel, int slot) {
  const auto* matmul = std::get_if<MatMulKernel>(&kernel.body);
  bool used = matmul && matmul->left.buffer == slot;
  const Epilogue& epilogue = matmul ? matmul->epilogue : std::get<ConvolutionKernel>(kernel.body).epilogue;
  for_each_node(epilogue.value,
                [&](const Expr& node) { used |= node->kind == ExprKind::Load && node->slot == slot; });
  return used;
}

bool can_pack(const Kernel& kernel, const ProductShape& shape, const StoredWeights& weights) {
  if (!weights || weights.values.size() == 0 || has_other_use(kernel, shape.right.buffer)) return false;
  const std::vector<Dim> batch = shape.right_batch();
  std::vector<Dim> symbols = batch;
  collect_symbols(shape.right.origin, symbols);
  if (symbols.size() != batch.size()) return false;
  const auto elements = (product(extents_of(batch)) * shape.columns * shape.channels * shape.taps).constant();
  // An operand that repeats its elements by broadcasting would grow without bound.
  return elements && *elements > 0 && *elements <= 4 * weights.values.size() &&
         shape.right.row_stride.is_constant() && shape.right.column_stride.is_constant();
}

std::vector<Schedule> plan(const Kernel& kernel, KnownInputs known, const Catalog& catalog,
                           const ScheduleOptions& options) {
  const Target& target = catalog.target;
  const bool may_round = options.rounds_operands && !kernel.stays_float32;
  if (const auto* attention = std::get_if<AttentionKernel>(&kernel.body)) {
    return plan_attention(*attention, float_micro_kernel(catalog, DType::Float32),
                          float_matrix_unit(catalog, may_round), target);
  }
  if (!is_contraction(kernel)) return {};

  const ProductShape shape(kernel);
  if (has_few_columns(kernel, target))
    return {RowByRowSchedule{float_micro_kernel(catalog, shape.accumulator)}};
  const StoredWeights& weights = known[shape.right.buffer];
  const bool packs = can_pack(kernel, shape, weights);
  const auto* convolution = std::get_if<ConvolutionKernel>(&kernel.body);
  // A method that takes no cycles is known to be the best where it applies.
  std::vector<Method> methods;
  if (is_depthwise(kernel, target)) {
    methods.push_back({0, plan_depthwise(*convolution, packs, target)});
    if (shape.channels == Dim(1)) return methods[0].schedules;
  }

  const StoredWeights packed = packs ? weights : nullptr;
  const ProductSchedule base = choose_operands(kernel, packed, catalog, options.weights);
  if (may_round_rows(kernel, options)) {
    if (std::vector<Schedule> in_blocks = plan_block_product(kernel, base, catalog); !in_blocks.empty())
      return in_blocks;
  }
  if (const auto narrow = for_few_columns(kernel, base, catalog); narrow && !is_depthwise(kernel, target))
    methods.push_back({0, plan_product(kernel, *narrow, target).schedules});
  methods.push_back(plan_product(kernel, base, target));
  // Those who ask for smaller weights are waiting for memory, which Winograd's method does not help.
  if (convolution && packs && options.weights == "float32" && options.optimization_level >= 2)
    methods.push_back(plan_winograd(kernel, weights, base, target));
  for (const ProductSchedule& other : other_micro_kernels(kernel, base, catalog, may_round))
    methods.push_back(
        (other.tile.micro_kernel.unit ? plan_unit_product : plan_product)(kernel, other, target));

  std::ranges::stable_sort(methods, {}, &Method::cycles);
  std::vector<Schedule> schedules;
  for (const Method& method : methods) std::ranges::copy(method.schedules, std::back_inserter(schedules));
  return schedules;
}

/// Null if the kernel reads them as they are given.
NDArray packed_weights(const Kernel& kernel, const Schedule& schedule, KnownInputs known,
                       const Target& target) {
  const ProductShape shape(kernel);
  const StoredWeights& weights = known[shape.right.buffer];
  return std::visit(
      Overloaded{
          [&](const ProductSchedule& product) {
            return product.packing ? pack_panels(weights, ProductShape(kernel, product), product, target)
                                   : NDArray();
          },
          [&](const DepthwiseSchedule& depthwise) {
            return depthwise.packed ? pack_depthwise(weights, shape) : NDArray();
          },
          [&](const WinogradSchedule& winograd) { return pack_winograd(weights, shape, winograd, target); },
          // So few columns take little room as float32.
          [&](const auto&) {
            const bool widens = shape.accumulator == DType::Float32 && can_pack(kernel, shape, weights);
            return widens ? as_float32(weights) : NDArray();
          }},
      schedule);
}

}  // namespace

bool may_round_rows(const Kernel& kernel, const ScheduleOptions& options) {
  const auto* matmul = std::get_if<MatMulKernel>(&kernel.body);
  return matmul != nullptr && matmul->accumulator == DType::Float32 &&
         (matmul->may_round_rows || options.rounds_rows) && !kernel.stays_float32;
}

std::vector<Schedule> candidate_schedules(const Kernel& kernel, KnownInputs known, const Catalog& catalog,
                                          const ScheduleOptions& options) {
  std::vector<Schedule> schedules = plan(kernel, known, catalog, options);
  std::set<std::string> seen;
  std::erase_if(schedules,
                [&](const Schedule& schedule) { return !seen.insert(to_string(schedule)).second; });
  return schedules;
}

std::vector<NDArray> apply_schedule(Kernel& kernel, const Schedule& schedule, KnownInputs known,
                                    const Target& target) {
  kernel.schedule = std::make_shared<const Schedule>(schedule);
  std::vector<NDArray> packed(known.size());
  if (std::holds_alternative<AttentionKernel>(kernel.body)) return packed;
  packed[ProductShape(kernel).right.buffer] = packed_weights(kernel, schedule, known, target);
  const auto* convolution = std::get_if<ConvolutionKernel>(&kernel.body);
  if (convolution != nullptr && !convolution->depthwise.empty()) {
    constexpr int kSlot = ConvolutionKernel::kDepthwiseWeights;
    const Kernel first_stage = {.buffers = kernel.buffers, .body = convolution->depthwise[0]};
    packed[kSlot] = pack_depthwise(known[kSlot], ProductShape(first_stage));
  }
  for (size_t slot = 0; slot < packed.size(); ++slot) {
    if (!packed[slot] || packed[slot].get() == known[slot].values.get()) continue;
    kernel.buffers[slot].dtype = packed[slot].dtype();
    kernel.buffers[slot].shape = to_shape(packed[slot].shape());
  }
  return packed;
}

}  // namespace relay::compiler
