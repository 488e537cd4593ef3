#include "compiler/passes/fold_scales.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/core.h"
#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rewrite_module.h"
#include "compiler/passes/trained_weights.h"

namespace relay::compiler {
namespace {

// Scaled weights must stay far from overflow and underflow, as must their products with any likely input.
// Otherwise a sum that would have become an infinity of the right sign becomes NaN, or loses its digits.
constexpr double kLargestScale = 0x1p20;
constexpr double kSmallestScale = 0x1p-60;
/// Each scale builds its contraction again, and the views after it.
constexpr size_t kMaxViewsBeforeScale = 8;

class ScaleFolder : public Rewriter {
 public:
  ScaleFolder(const Function& source, Builder& builder)
      : Rewriter(source, builder), uses_(count_uses(source)) {}

 private:
  /// A contraction of `input` with `weights`, plus `bias` if there is one, seen through `views`.
  struct Affine {
    const Binding* contraction;
    Value input;
    Value weights;
    /// As they were before any scale.
    NDArray first_weights;
    Dim channels;
    Value bias;
    /// For each output channel, the product of the scales so far. Empty if there was none.
    std::vector<double> scales;
    /// Reshapes and transposes.
    std::vector<const Binding*> views;
  };

  /// A float32 `dividend` over a number, perhaps times another and plus a `shift`, as a hard swish ends.
  struct Quotient {
    const Binding* division;
    Value dividend;
    double scale;
    Value shift;
  };

  Value rewrite(const Binding& binding, const Values& args) override {
    note_quotient(binding, args);
    const bool scales = as_op(binding, CoreOp::Multiply) != nullptr;
    if (scales || as_op(binding, CoreOp::Add) != nullptr) {
      for (const size_t side : {0, 1}) {
        const auto found = affine_.find(binding.args[side].id);
        if (found == affine_.end()) continue;
        const Value factor = for_each_channel(found->second, args[1 - side], args[side]);
        if (!factor) continue;
        const std::optional<Affine> changed =
            scales ? scaled(found->second, factor) : shifted(found->second, factor);
        if (!changed) continue;
        note(binding, *changed);
        return build(*changed, binding.origin);
      }
    }
    if (as_op(binding, CoreOp::Reshape) != nullptr || as_op(binding, CoreOp::Transpose) != nullptr)
      note_view(binding);
    const bool is_convolution = as_op(binding, CoreOp::Conv) != nullptr;
    const bool contracts =
        is_convolution || (as_op(binding, CoreOp::MatMul) != nullptr && b.rank(args[1]) == 2);
    if (!contracts || !b.constant_of(args[1]) || b.dtype(args[1]) != DType::Float32 ||
        attrs_of(binding).dtype("dtype") != DType::Float32)
      return copy(binding, args);
    const NDArray weights = b.constant_of(args[1]);
    const Value input = without_division(binding, args[0], weights);
    if (uses_[binding.args[1].id] == 1)
      note(binding, {&binding, input, args[1], weights, b.shape(args[1])[is_convolution ? 0 : 1]});
    return copy(binding, {input, args[1]});
  }

  /// The number, if `value` is one float32 that broadcasts to `x` without changing its shape.
  std::optional<double> as_number(Value value, Value x) const {
    if (b.dtype(value) != DType::Float32 || product(b.shape(value)) != 1 || b.rank(value) > b.rank(x))
      return std::nullopt;
    const auto numbers = b.known_numbers(value);
    return numbers ? std::optional(numbers->front()) : std::nullopt;
  }

  void note_quotient(const Binding& binding, const Values& args) {
    const auto* call = binding.as<node::OpCall>();
    if (call == nullptr || args.size() != 2 || uses_[binding.result.id] != 1) return;
    if (call->op == divide_) {
      if (const auto divisor = as_number(args[1], args[0]))
        quotients_.emplace(binding.result.id, Quotient{&binding, args[0], 1 / *divisor});
    }
    if (!is_op(*call->op, CoreOp::Multiply, CoreOp::Add)) return;
    for (const size_t side : {0, 1}) {
      const auto found = quotients_.find(binding.args[side].id);
      const auto number = as_number(args[1 - side], args[side]);
      if (found == quotients_.end() || found->second.shift || !number) continue;
      Quotient next = found->second;
      if (is_op(*call->op, CoreOp::Add)) {
        next.shift = args[1 - side];
      } else {
        next.scale *= *number;
      }
      quotients_.emplace(binding.result.id, next);
    }
  }

  /// The contraction's input, with a product in place of a division, which takes twenty times as long.
  Value without_division(const Binding& contraction, Value input, const NDArray& weights) {
    const auto found = quotients_.find(contraction.args[0].id);
    if (found == quotients_.end()) return input;
    const auto& [division, dividend, scale, shift] = found->second;
    if (!(std::abs(scale) <= kLargestScale && std::abs(scale) >= kSmallestScale) || !look_trained(weights))
      return input;
    b.set_origin(division->origin);
    input = b.call(op_of(CoreOp::Multiply), {dividend, b.scalar(DType::Float32, scale)});
    if (shift) input = b.call(op_of(CoreOp::Add), {input, shift});
    b.set_origin(contraction.origin);
    return input;
  }

  void note(const Binding& binding, const Affine& affine) {
    if (uses_[binding.result.id] == 1) affine_.emplace(binding.result.id, affine);
  }

  void note_view(const Binding& view) {
    const auto found = affine_.find(view.args[0].id);
    if (found == affine_.end() || found->second.views.size() == kMaxViewsBeforeScale) return;
    Affine viewed = found->second;
    viewed.views.push_back(&view);
    note(view, viewed);
  }

  /// A constant that is applied to `x`, as a vector along the contraction's channels; null if it is none.
  Value for_each_channel(const Affine& affine, Value factor, Value x) {
    const Shape& shape = b.shape(factor);
    if (!b.constant_of(factor) || b.rank(factor) > b.rank(x)) return {};
    const bool is_vector = affine.views.empty() && !shape.empty() && shape.back() == affine.channels &&
                           product(shape) == shape.back();
    if (!is_vector && (product(shape) != 1 || !look_trained(affine.first_weights))) return {};
    const std::vector<double> numbers = b.known_numbers(factor).value_or(std::vector<double>{});
    // An infinite term would not distribute over a sum.
    if (!std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); })) return {};
    if (is_vector) return core::reshape(b, factor, {affine.channels});
    NDArray repeated = NDArray::empty(DType::Float32, std::vector{affine.channels.constant().value_or(0)});
    std::fill_n(repeated.data_as<float>(), repeated.size(), static_cast<float>(numbers[0]));
    return b.constant(std::move(repeated));
  }

  std::optional<Affine> scaled(Affine affine, Value factor) {
    const std::vector<double> factors = b.known_numbers(factor).value_or(std::vector<double>{});
    affine.scales.resize(factors.size(), 1);
    for (size_t i = 0; i < factors.size(); ++i) {
      const double size = std::abs(affine.scales[i] *= factors[i]);
      if (size > kLargestScale || (size < kSmallestScale && size != 0)) return std::nullopt;
    }
    Shape along_outputs(b.rank(affine.weights), 1);
    (as_op(*affine.contraction, CoreOp::Conv) != nullptr ? along_outputs.front() : along_outputs.back()) =
        b.shape(factor)[0];
    affine.weights =
        b.call(op_of(CoreOp::Multiply), {affine.weights, core::reshape(b, factor, along_outputs)});
    if (affine.bias) affine.bias = b.call(op_of(CoreOp::Multiply), {affine.bias, factor});
    return affine;
  }

  Affine shifted(Affine affine, Value shift) {
    affine.bias = affine.bias ? b.call(op_of(CoreOp::Add), {affine.bias, shift}) : shift;
    return affine;
  }

  Value build(const Affine& affine, const Op* origin) {
    b.set_origin(affine.contraction->origin);
    b.set_location(affine.contraction->location);
    Value result = copy(*affine.contraction, {affine.input, affine.weights});
    b.set_origin(origin);
    if (affine.bias) result = b.call(op_of(CoreOp::Add), {result, affine.bias});
    for (const Binding* view : affine.views) {
      b.set_origin(view->origin);
      result = copy(*view, {result});
    }
    return result;
  }

  std::vector<int> uses_;
  /// Both by source value. Only those that have a single use.
  std::unordered_map<int, Affine> affine_;
  std::unordered_map<int, Quotient> quotients_;
  const Op* divide_ = find_op("divide");
};

}  // namespace

void fold_scales(Module& module) { rewrite_module<ScaleFolder>(module, is_heavy_call); }

}  // namespace relay::compiler
