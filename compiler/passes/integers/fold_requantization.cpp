#include <algorithm>
#include <cmath>

#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/integers/levels.h"
#include "compiler/passes/integers/steps.h"

namespace relay::compiler::integers {
namespace {

/// Moderate constants that are divided by a scale within this factor of 1 stay far from overflow.
constexpr double kWidestDivisor = 0x1p40;

class RequantizationFolder : public Rewriter {
 public:
  RequantizationFolder(const Function& source, Builder& builder)
      : Rewriter(source, builder), source_uses_(count_uses(source)) {}

 private:
  /// A `quantize` to bytes, with one scale and one zero point.
  struct Quantizer {
    const Binding& binding;
    DType dtype;
    Var scale;
    Var zero_point;
  };

  Value rewrite(const Binding& binding, const Values& args) override {
    Value result;
    if (as_op(binding, CoreOp::Quantize) != nullptr && !attrs_of(binding).has("bits")) {
      const Quantizer to = {
          binding, attrs_of(binding).dtype("out_dtype", b.dtype(args[2])), {b, args[1]}, {b, args[2]}};
      if (core::is_byte(to.dtype) && to.scale.size() == 1 && to.zero_point.size() == 1)
        result = quantized({b, args[0]}, to);
    }
    if (!result) result = copy(binding, args);
    const auto* call = binding.as<node::OpCall>();
    if (call != nullptr && picks_elements(*call) && !is_constant_expression({b, args[0]})) {
      // Bytes are cheaper to move, and a contraction may want the same ones moved.
      if (const auto levels = levels_of({b, result}); levels && levels->is_per_tensor())
        result = levels->dequantized();
    }
    if (result && binding.result) uses_[result.id] += source_uses_[binding.result.id];
    return result;
  }

  /// The call that made `x`, if nothing else reads `x`, so that it can be built anew at no cost.
  const node::OpCall* own_call(Var x) { return uses_[Value(x).id] <= 1 ? call_that_made(x) : nullptr; }

  Var quantized(Var x, const Quantizer& to) {
    const auto plainly = [&](Var real, Var scale) {
      return x.with(copy(to.binding, {real, scale, to.zero_point}));
    };
    const double scale = number_of(to.scale).value_or(0);
    if (scale < 1 / kWidestDivisor || !(scale <= kWidestDivisor) || is_constant_expression(x))
      return plainly(x, to.scale);
    if (const auto levels = levels_of(x); levels && levels->is_per_tensor()) {
      if (levels->values.dtype() == to.dtype && levels->has_parameters(to.scale, to.zero_point))
        return levels->values;
      return plainly(levels->dequantized(), to.scale);
    }
    if (!is_arithmetic_on_levels(x)) return plainly(x, to.scale);

    const node::OpCall& call = *call_that_made(x);
    Vars operands = operands_of(x);
    if (saturation_does_the_same(x, to, scale) && own_call(x) != nullptr) return quantized(operands[0], to);
    const bool joins = is_op(*call.op, CoreOp::Concat);
    // Before a slice or a gather there are more elements to quantise.
    if (own_call(x) != nullptr &&
        (joins || (picks_elements(call) && !is_op(*call.op, CoreOp::Slice, CoreOp::Take)))) {
      for (Var& operand : operands) operand = quantized(operand, to);
      return remade(x, operands);
    }
    if (scale == 1 || !is_op(*call.op, CoreOp::Add, CoreOp::Subtract, CoreOp::Multiply, CoreOp::Relu,
                             CoreOp::Maximum, CoreOp::Minimum))
      return plainly(x, to.scale);
    const Var one = x.number(1.0);
    return plainly(divided(x, x.number(scale)), one);
  }

  /// Whether `x` is its first operand, but for a bound that lies at or beyond the end of the levels.
  static bool saturation_does_the_same(Var x, const Quantizer& to, double scale) {
    const Op& op = *call_that_made(x)->op;
    if (!is_op(op, CoreOp::Relu, CoreOp::Maximum, CoreOp::Minimum)) return false;
    const Vars operands = operands_of(x);
    const std::optional<double> bound = is_op(op, CoreOp::Relu) ? 0 : number_of(operands[1]);
    const std::optional<double> zero = number_of(to.zero_point);
    if (!bound || !zero || operands[0].shape() != x.shape()) return false;
    const double level = *bound / scale + *zero - (is_signed(to.dtype) ? INT8_MIN : 0);
    constexpr double kClearOfTies = 0.25;
    return is_op(op, CoreOp::Minimum) ? level > UINT8_MAX - kClearOfTies : level < kClearOfTies;
  }

  /// `x / divisor`, with the division done on constants. The divisor is positive.
  Var divided(Var x, Var divisor) {
    using enum CoreOp;
    if (is_constant_expression(x)) return x / divisor;
    const Op& op = *call_that_made(x)->op;
    Vars operands = operands_of(x);
    if (is_op(op, Dequantize)) {
      operands[1] = operands[1].widened() / divisor;
    } else if (own_call(x) == nullptr ||
               !is_op(op, Add, Subtract, Multiply, Relu, Maximum, Minimum, Reshape, Transpose)) {
      return x * (x.number(1.0) / divisor);
    } else if (is_op(op, Multiply)) {
      Var& factor = operands[is_constant_expression(operands[0]) ? 0 : 1];
      factor = divided(factor, divisor);
    } else {
      for (Var& operand : operands) operand = divided(operand, divisor);
    }
    return remade(x, operands);
  }

  std::vector<int> source_uses_;
  /// By new value.
  std::unordered_map<int, int> uses_;
};

}  // namespace

void fold_requantization(Module& module) {
  rewrite_module<RequantizationFolder>(module, [](const Function&, const Binding& binding) {
    return as_op(binding, CoreOp::Quantize) != nullptr;
  });
}

}  // namespace relay::compiler::integers
