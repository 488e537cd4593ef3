#include <algorithm>
#include <cmath>

#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/ops/quantized/quantized.h"
#include "compiler/passes/integers/levels.h"
#include "compiler/passes/integers/steps.h"

namespace relay::compiler::integers {
namespace {

/// The product of two scales within this factor of 1 is a normal float32.
constexpr double kWidestScale = 0x1p60;
/// A bias is stored as an integer times a scale, and both that and the scale were rounded to float32.
constexpr double kBiasRounding = 0x1p-22;

/// How far a level can be from its zero point. None if the scale or the zero point rules integers out.
std::optional<double> reach_of(const Levels& levels) {
  const auto is_extreme = [](double scale) {
    return !(std::abs(scale) >= 1 / kWidestScale && std::abs(scale) <= kWidestScale);
  };
  if (std::ranges::any_of(numbers_of(levels.scale).value_or(std::vector<double>()), is_extreme))
    return std::nullopt;
  const DType dtype = levels.values.dtype();
  const auto zeros = numbers_of(levels.zero_point);
  if (!zeros) return levels.zero_point.dtype() == dtype ? std::optional<double>(UINT8_MAX) : std::nullopt;
  const double low = is_signed(dtype) ? INT8_MIN : 0;
  double reach = 0;
  for (const double zero : *zeros) reach = std::max({reach, zero - low, low + UINT8_MAX - zero});
  return reach <= UINT8_MAX ? std::optional(reach) : std::nullopt;
}

/// As one constant if all are equal, so that the corrections can tell a zero point of 0.
Var compacted(Var zero_point) {
  const auto zeros = numbers_of(zero_point);
  const bool is_uniform =
      zeros && !zeros->empty() && std::ranges::count(*zeros, zeros->front()) == std::ssize(*zeros);
  return is_uniform ? zero_point.number(zeros->front()) : zero_point;
}

class LevelContractor : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  /// A float32 tensor as int32 sums times a scale, which broadcasts.
  struct ScaledSums {
    Var sums;
    Var scale;
    /// What can be added to a sum without overflow.
    double headroom;
  };

  Value rewrite(const Binding& binding, const Values& args) override {
    std::optional<ScaledSums> found;
    if (is_heavy_call(source, binding)) found = contracted(binding, to_vars(b, args));
    if (as_op(binding, CoreOp::Add) != nullptr) {
      found = with_bias(args[0], {b, args[1]});
      if (!found) found = with_bias(args[1], {b, args[0]});
    }
    if (!found) return copy(binding, args);
    const Value result = found->sums.cast(DType::Float32) * found->scale;
    scaled_.emplace(result.id, *found);
    return result;
  }

  std::optional<ScaledSums> contracted(const Binding& binding, const Vars& operands) {
    const Attrs attrs = substitute(attrs_of(binding), symbols());
    if (attrs.dtype("dtype") != DType::Float32) return std::nullopt;
    const std::optional<Levels> left = levels_of(operands[0]);
    const std::optional<Levels> right = left ? levels_of(operands[1]) : std::nullopt;
    if (!left || !right) return std::nullopt;
    const bool is_product = as_op(binding, CoreOp::MatMul) != nullptr;
    const Shape& weights = right->values.shape();
    const Dim depth = is_product ? weights.rbegin()[1] : product(std::span(weights).subspan(1));
    const std::optional<double> left_reach = reach_of(*left);
    const std::optional<double> right_reach = reach_of(*right);
    if (!left_reach || !right_reach) return std::nullopt;
    const double headroom = INT32_MAX - *left_reach * *right_reach * static_cast<double>(depth.bounds().high);
    if (headroom < 0) return std::nullopt;

    const Var left_zero = compacted(left->zero_point);
    const Var right_zero = compacted(right->zero_point);
    if (is_product) {
      if (!left->is_uniform_along(-1) || !right->is_uniform_along(-2)) return std::nullopt;
      return ScaledSums{{b, integer_matmul(b, left->values, left_zero, right->values, right_zero)},
                        left->scale * right->scale,
                        headroom};
    }
    if (!left->is_per_tensor()) return std::nullopt;
    for (int axis = 1; axis < right->values.rank(); ++axis) {
      if (!right->is_uniform_along(axis)) return std::nullopt;
    }
    const Value sums = integer_conv(b, left->values, left_zero, right->values, right_zero,
                                    core::window_of_conv(attrs), attrs.integer("groups"));
    return ScaledSums{{b, sums}, left->scale * right->scale.flattened(), headroom};
  }

  /// `x + bias`, if the bias is a whole number of the scale of each of its columns.
  std::optional<ScaledSums> with_bias(Value x, Var bias) {
    const auto found = scaled_.find(x.id);
    if (found == scaled_.end()) return std::nullopt;
    const auto& [sums, scale, headroom] = found->second;
    const Dim& columns = sums.dim(-1);
    const auto is_row = [&](Var row) {
      return row.rank() > 0 && row.dim(-1) == columns && row.size() == columns;
    };
    if (!is_row(bias) || bias.rank() > sums.rank() || (scale.size() != 1 && !is_row(scale)))
      return std::nullopt;
    const auto biases = numbers_of(bias);
    const auto scales = numbers_of(scale);
    if (!biases || !scales) return std::nullopt;
    std::vector<int32_t> whole;
    double largest = 0;
    for (size_t i = 0; i < biases->size(); ++i) {
      const double steps = (*biases)[i] / (*scales)[i % scales->size()];
      const bool is_whole = std::abs(steps - std::round(steps)) <= kBiasRounding * std::abs(steps);
      if (!is_whole || std::abs(steps) > headroom) return std::nullopt;
      whole.push_back(static_cast<int32_t>(std::round(steps)));
      largest = std::max(largest, std::abs(std::round(steps)));
    }
    const int64_t length = std::ssize(whole);
    const Value levels = b.constant(NDArray::copy_of(DType::Int32, {&length, 1}, whole.data()));
    return ScaledSums{sums + sums.with(levels), scale, headroom - largest};
  }

  /// By new value.
  std::unordered_map<int, ScaledSums> scaled_;
};

}  // namespace

bool is_integer_contraction(const Function& function, const Binding& binding) {
  return is_heavy_call(function, binding) && attrs_of(binding).dtype("dtype") == DType::Int32;
}

void contract_levels(Module& module) { rewrite_module<LevelContractor>(module, is_heavy_call); }

}  // namespace relay::compiler::integers
