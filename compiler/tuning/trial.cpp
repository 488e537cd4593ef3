#include "compiler/tuning/trial.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "compiler/llvm/generate.h"
#include "compiler/support/overloaded.h"

namespace relay::compiler {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kRunTime{8};
constexpr size_t kLeastCalls = 3;
constexpr int64_t kMaxElements = int64_t{1} << 28;

/// Each offset at which the kernel reads or writes a buffer, but for a convolution's dense operands.
std::vector<std::pair<int, Dim>> accesses_of(const Kernel& kernel) {
  std::vector<std::pair<int, Dim>> accesses;
  const auto add = [&](std::initializer_list<MatrixOperand> operands, const Epilogue& epilogue) {
    for (const MatrixOperand& operand : operands) accesses.emplace_back(operand.buffer, operand.offset);
    accesses.emplace_back(kernel.input_count, epilogue.offset);
  };
  std::visit(Overloaded{[&](const MatMulKernel& m) { add({m.left, m.right}, m.epilogue); },
                        [&](const ConvolutionKernel& c) { add({}, c.epilogue); },
                        [&](const AttentionKernel& a) { add({a.query, a.key, a.value}, a.epilogue); },
                        [](const auto&) {}},
             kernel.body);
  for_each_expr(kernel, [&](const Expr& expr) {
    for_each_node(expr, [&](const Expr& node) {
      if (node->kind != ExprKind::Load) return;
      // An index from data has been clamped to its buffer.
      const Expr offset = element_offset(kernel, node->slot, node->operands);
      if (const Dim* dim = offset.as_dim()) accesses.emplace_back(node->slot, *dim);
    });
  });
  return accesses;
}

/// The program's own checks relate the sizes, and a guess may break them, so buffers are sized by their use.
std::optional<TrialPoint> point_with(const Kernel& kernel, int64_t guess) {
  const SymbolMap at_point = [&](const Dim& symbol) -> Dim {
    const auto& extent = symbol.atom()->extent;
    return extent ? Dim::index(substitute(*extent, at_point)) : guess;
  };
  TrialPoint point = {std::vector<int64_t>(kernel.sizes.size(), guess)};
  for (const Buffer& buffer : kernel.buffers) {
    const auto shape = constant_shape(substitute(buffer.shape, at_point));
    if (!shape || std::ranges::any_of(*shape, [](int64_t size) { return size < 1; })) return std::nullopt;
    point.elements.push_back(element_count(*shape));
  }
  for (const auto& [slot, offset] : accesses_of(kernel)) {
    const Interval reach = substitute(offset, at_point).bounds();
    if (reach.low < 0 || reach.high >= kMaxElements) return std::nullopt;
    point.elements[slot] = std::max(point.elements[slot], reach.high + 1);
  }
  return std::ranges::max(point.elements) > kMaxElements ? std::nullopt : std::optional(point);
}

}  // namespace

std::vector<TrialPoint> trial_points(const Kernel& kernel) {
  std::vector<TrialPoint> points;
  for (const int64_t guess : {12, 1}) {
    if (auto point = point_with(kernel, guess)) points.push_back(*std::move(point));
    if (kernel.sizes.empty()) break;
  }
  return points;
}

std::vector<NDArray> Trial::schedule_task(Kernel& kernel, KnownInputs known, const Schedule& schedule,
                                          const Target& target) {
  std::vector<NDArray> constants = apply_schedule(kernel, schedule, known, target);
  for (size_t slot = 0; slot < constants.size(); ++slot) {
    const bool is_read_as_stored = known[slot] && known[slot].values.dtype() == kernel.buffers[slot].dtype;
    is_packed_.push_back(static_cast<bool>(constants[slot]));
    if (!constants[slot] && is_read_as_stored) constants[slot] = known[slot].values;
  }
  return constants;
}

Trial::Trial(const Task& task, const Schedule& schedule, const Target& target, int weight_copies)
    : kernel_(*task.kernel),
      constants_(schedule_task(kernel_, task.known, schedule, target)),
      library_(generate_library(std::vector<const Kernel*>{&kernel_}, target), 1),
      copies_(weight_copies, constants_) {
  for (size_t copy = 1; copy < copies_.size(); ++copy) {
    for (NDArray& constant : copies_[copy]) constant = constant ? constant.clone() : constant;
  }
}

double Trial::time(const TrialPoint& point, KernelHost& host) const {
  std::vector<NDArray> tensors;
  std::vector<void*> buffers;
  for (size_t slot = 0; slot < kernel_.buffers.size(); ++slot) {
    const bool is_weights =
        slot < constants_.size() && constants_[slot] && constants_[slot].size() >= point.elements[slot];
    const bool is_packed = slot < is_packed_.size() && is_packed_[slot];
    tensors.push_back(is_weights || is_packed
                          ? NDArray()
                          : NDArray::empty(kernel_.buffers[slot].dtype, {point.elements[slot]}));
    buffers.push_back(tensors.back() ? std::memset(tensors.back().data(), 0, tensors.back().bytes())
                                     : nullptr);
  }
  std::vector<double> times;
  const Clock::time_point end = Clock::now() + kRunTime;
  while (times.size() < kLeastCalls || Clock::now() < end) {
    for (size_t slot = 0; slot < constants_.size(); ++slot) {
      if (!tensors[slot]) buffers[slot] = copies_[times.size() % copies_.size()][slot].data();
    }
    const Clock::time_point start = Clock::now();
    ensure(library_.table()[0](buffers.data(), point.sizes.data(), &host) == kKernelOk,
           "a kernel fails while it is timed");
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace relay::compiler
