#include "compiler/kernels/schedule.h"

#include <algorithm>

#include "compiler/kernels/pack_weights.h"
#include "compiler/kernels/plan.h"
#include "compiler/kernels/winograd.h"

namespace relay::compiler {
namespace {

bool is_short_integer(DType type) {
  return type == DType::Int8 || type == DType::UInt8 || type == DType::Int16;
}

/// Whether the kernel reads the buffer as anything but its right operand.
bool has_other_use(const Kernel& kernel, int slot) {
  const auto* matmul = std::get_if<MatMulKernel>(&kernel.body);
  bool used = matmul && matmul->left.buffer == slot;
  const Epilogue& epilogue = matmul ? matmul->epilogue : std::get<ConvolutionKernel>(kernel.body).epilogue;
  for_each_node(epilogue.value,
                [&](const Expr& node) { used |= node->kind == ExprKind::Load && node->slot == slot; });
  return used;
}

bool can_pack(const Kernel& kernel, const ProductShape& shape, const NDArray& weights) {
  if (!weights || weights.size() == 0 || has_other_use(kernel, shape.right.buffer)) return false;
  const std::vector<Dim> batch = shape.right_batch();
  std::vector<Dim> symbols = batch;
  collect_symbols(shape.right.origin, symbols);
  if (symbols.size() != batch.size()) return false;
  const Dim elements = product(extents_of(batch)) * shape.columns * shape.channels * shape.taps;
  // An operand that repeats its elements by broadcasting would grow without bound.
  return elements.is_constant() && *elements.constant() > 0 && *elements.constant() <= 4 * weights.size() &&
         shape.right.row_stride.is_constant() && shape.right.column_stride.is_constant();
}

/// Scales can express neither an infinity nor a NaN.
WeightFormat format_for(const NDArray& weights, WeightFormat wanted) {
  if (weights.dtype() != DType::Float32) return WeightFormat::Float32;
  return wanted == WeightFormat::Int8 && !all_finite(weights) ? WeightFormat::Float32 : wanted;
}

bool allows_byte_products(const Kernel& kernel, const NDArray& weights, const Target& target) {
  const auto* matmul = std::get_if<MatMulKernel>(&kernel.body);
  return byte_product_instruction(target) != nullptr &&
         kernel.buffers[matmul ? matmul->left.buffer : 0].dtype == DType::UInt8 &&
         weights.dtype() == DType::Int8 && cannot_saturate(weights);
}

std::vector<Schedule> plan(const Kernel& kernel, std::span<const NDArray> constants, const Target& target,
                           const ScheduleOptions& options) {
  if (const auto* attention = std::get_if<AttentionKernel>(&kernel.body)) {
    return plan_attention(*attention, target);
  }
  if (std::holds_alternative<LoopNest>(kernel.body) || std::holds_alternative<MapKernel>(kernel.body))
    return {};

  const ProductShape shape(kernel);
  const NDArray& weights = constants[shape.right.buffer];
  Schedule base{.packed = can_pack(kernel, shape, weights) && !has_few_columns(kernel, target)};
  if (is_depthwise(kernel, target)) return plan_depthwise(kernel, base, target);
  if (base.packed) {
    base.format = format_for(weights, options.weights);
    base.byte_products = allows_byte_products(kernel, weights, target);
  }
  std::vector<Schedule> schedules = plan_product(kernel, base, target);
  const auto* convolution = std::get_if<ConvolutionKernel>(&kernel.body);
  if (convolution && base.packed && base.format == WeightFormat::Float32 && options.optimization_level >= 2) {
    const std::vector<Schedule> faster = plan_winograd(*convolution, weights, target);
    schedules.insert(schedules.begin(), faster.begin(), faster.end());
  }
  return schedules;
}

/// The weights of the depthwise convolution that feeds a pointwise one.
void pack_first_stage(Kernel& kernel, std::span<NDArray> constants) {
  const auto* convolution = std::get_if<ConvolutionKernel>(&kernel.body);
  if (convolution == nullptr || convolution->depthwise.empty()) return;
  NDArray& weights = constants[ConvolutionKernel::kDepthwiseWeights];
  weights =
      pack_depthwise(weights, ProductShape({.buffers = kernel.buffers, .body = convolution->depthwise[0]}));
  kernel.buffers[ConvolutionKernel::kDepthwiseWeights].shape = to_shape(weights.shape());
}

}  // namespace

bool has_contraction_generator(DType left, DType right, DType accumulator) {
  if (accumulator == DType::Int32) return is_short_integer(left) && is_short_integer(right);
  return left == DType::Float32 && right == DType::Float32 && accumulator == DType::Float32;
}

std::vector<Schedule> candidate_schedules(const Kernel& kernel, std::span<const NDArray> constants,
                                          const Target& target, const ScheduleOptions& options) {
  std::vector<Schedule> distinct;
  for (const Schedule& schedule : plan(kernel, constants, target, options)) {
    if (std::find(distinct.begin(), distinct.end(), schedule) == distinct.end()) distinct.push_back(schedule);
  }
  return distinct;
}

void apply_schedule(Kernel& kernel, const Schedule& schedule, std::span<NDArray> constants,
                    const Target& target) {
  kernel.schedule = std::make_shared<const Schedule>(schedule);
  pack_first_stage(kernel, constants);
  if (!schedule.packed) return;
  const ProductShape shape(kernel);
  NDArray& weights = constants[shape.right.buffer];
  switch (schedule.method) {
    case Schedule::Method::Depthwise: weights = pack_depthwise(weights, shape); break;
    case Schedule::Method::Winograd: weights = pack_winograd(weights, shape, schedule, target); break;
    default: weights = pack_panels(weights, shape, PanelLayout(shape, schedule, target));
  }
  Buffer& buffer = kernel.buffers[shape.right.buffer];
  buffer.dtype = weights.dtype();
  buffer.shape = to_shape(weights.shape());
}

void schedule_kernel(Kernel& kernel, std::span<NDArray> constants, const Target& target,
                     const ScheduleOptions& options) {
  const std::vector<Schedule> schedules = plan(kernel, constants, target, options);
  if (!schedules.empty()) apply_schedule(kernel, schedules.front(), constants, target);
}

}  // namespace relay::compiler
