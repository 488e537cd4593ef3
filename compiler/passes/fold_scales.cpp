#include "compiler/passes/fold_scales.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/core.h"
#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

// Scaled weights must stay far from overflow and underflow, as must their products with any likely input.
// Otherwise a sum that would have become an infinity of the right sign becomes NaN, or loses its digits.
constexpr double kLargestScale = 0x1p20;
constexpr double kSmallestScale = 0x1p-60;

class ScaleFolder : public Rewriter {
 public:
  ScaleFolder(const Function& source, Builder& builder)
      : Rewriter(source, builder), uses_(count_uses(source)) {}

 private:
  /// A contraction of `input` with `weights`, plus `bias` if there is one.
  struct Affine {
    const Binding* contraction;
    Value input;
    Value weights;
    Value bias;
    /// For each output channel, the product of the scales so far. Empty if there was none.
    std::vector<double> scales;
  };

  Value rewrite(const Binding& binding, const Values& args) override {
    const bool scales = as_op(binding, CoreOp::Multiply) != nullptr;
    if (scales || as_op(binding, CoreOp::Add) != nullptr) {
      for (const size_t side : {0, 1}) {
        const auto found = affine_.find(binding.args[side].id);
        if (found == affine_.end() || !is_per_channel(args[1 - side], args[side])) continue;
        const Value factor = core::reshape(b, args[1 - side], {b.shape(args[side]).back()});
        const std::optional<Affine> changed =
            scales ? scaled(found->second, factor) : shifted(found->second, factor);
        if (!changed) continue;
        note(binding, *changed);
        return build(*changed, binding.origin);
      }
    }
    const bool contracts = as_op(binding, CoreOp::Conv) != nullptr ||
                           (as_op(binding, CoreOp::MatMul) != nullptr && b.rank(args[1]) == 2);
    if (contracts && b.constant_of(args[1]) && b.dtype(args[1]) == DType::Float32 &&
        attrs_of(binding).dtype("dtype") == DType::Float32 && uses_[binding.args[1].id] == 1) {
      note(binding, {&binding, args[0], args[1], {}});
    }
    return copy(binding, args);
  }

  void note(const Binding& binding, const Affine& affine) {
    if (uses_[binding.result.id] == 1) affine_.emplace(binding.result.id, affine);
  }

  /// An infinite term would not distribute over a sum.
  bool is_per_channel(Value factor, Value x) const {
    const Shape& shape = b.shape(factor);
    if (shape.empty() || b.rank(factor) > b.rank(x) || shape.back() != b.shape(x).back() ||
        product(shape) != shape.back())
      return false;
    const auto numbers = b.known_numbers(factor);
    return numbers && std::ranges::all_of(*numbers, [](double number) { return std::isfinite(number); });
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
    const Value sums = copy(*affine.contraction, {affine.input, affine.weights});
    b.set_origin(origin);
    return affine.bias ? b.call(op_of(CoreOp::Add), {sums, affine.bias}) : sums;
  }

  std::vector<int> uses_;
  /// By source value. Only those that have a single use.
  std::unordered_map<int, Affine> affine_;
};

}  // namespace

void fold_scales(Module& module) { rewrite_module<ScaleFolder>(module, is_heavy_call); }

}  // namespace relay::compiler
