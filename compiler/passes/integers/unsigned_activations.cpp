// Each int8 tensor that `quantize` makes is written as a sign flip of a uint8 one. The flip moves down
// through whatever picks elements, and the readers that can do without it read past it. It is dead if they
// all can.

#include <algorithm>

#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/ops/common.h"
#include "compiler/passes/integers/levels.h"
#include "compiler/passes/integers/steps.h"

namespace relay::compiler::integers {
namespace {

constexpr int64_t kSignOffset = 128;

bool is_flipped_unsigned(Var x) {
  return made_by(x.builder(), x, CoreOp::FlipSign) != nullptr && x.dtype() == DType::Int8;
}

Var flipped(Var x) { return x.with(x.builder().call(op_of(CoreOp::FlipSign), {x})); }

/// `x` is int8.
Var as_unsigned(Var x) { return is_flipped_unsigned(x) ? operands_of(x)[0] : flipped(x); }

Var raised(Var zero_point) {
  return zero_point.dtype() == DType::Int8 ? flipped(zero_point)
                                           : zero_point.cast(DType::Int32) + kSignOffset;
}

class SignFlipper : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    using enum CoreOp;
    const auto* call = binding.as<node::OpCall>();
    if (call == nullptr || args.empty() || is_constant_expression({b, args[0]})) return copy(binding, args);
    Vars operands = to_vars(b, args);
    if (is_integer_contraction(source, binding)) return contracted(binding, operands);
    if (is_op(*call->op, Quantize)) return quantized(binding, operands);
    if (!is_flipped_unsigned(operands[0])) return copy(binding, args);
    if (is_op(*call->op, Dequantize) && size_of(operands[2].dtype()) <= 4 &&
        operands[2].dtype() != DType::UInt32)
      return copy(binding, {as_unsigned(operands[0]), operands[1], raised(operands[2])});
    if (picks_elements(*call)) {
      operands[0] = as_unsigned(operands[0]);
    } else if (is_op(*call->op, Concat, Pad, Maximum, Minimum)) {
      std::ranges::transform(operands, operands.begin(), as_unsigned);
    } else {
      return copy(binding, args);
    }
    return flipped({b, copy(binding, to_values(operands))});
  }

  Value quantized(const Binding& binding, const Vars& operands) {
    Attrs attrs = substitute(attrs_of(binding), symbols());
    const Var zero_point = operands[2];
    if (attrs.dtype("out_dtype", zero_point.dtype()) != DType::Int8 || attrs.has("bits"))
      return copy(binding, to_values(operands));
    // NaN gives the level 0 of either type, so only a tensor without any can be quantised as uint8 at once.
    const bool is_direct = is_arithmetic_on_levels(operands[0]) && number_of(operands[1]) > 0 &&
                           std::abs(number_of(zero_point).value_or(INT32_MAX)) <= kSignOffset;
    if (!is_direct) return flipped(flipped({b, copy(binding, to_values(operands))}));
    attrs.set("out_dtype", DType::UInt8);
    return flipped(operands[0].call("quantize", {operands[1], raised(zero_point)}, attrs));
  }

  /// The sum of x w is that of (x + 128) w, less 128 times that of w.
  Value contracted(const Binding& binding, const Vars& operands) {
    const Var weights = operands[1];
    // Other weights would be summed on each call.
    const bool pays = is_constant_expression(weights) || is_flipped_unsigned(operands[0]);
    if (operands[0].dtype() != DType::Int8 || weights.dtype() == DType::UInt8 || !pays)
      return copy(binding, to_values(operands));
    const bool is_product = as_op(binding, CoreOp::MatMul) != nullptr;
    Attrs attrs = substitute(attrs_of(binding), symbols());
    if (!is_product) {
      const core::Window window = core::window_of_conv(attrs);
      const Shape none(window.before.size(), 0);
      if (window.before != none || window.after != none)
        attrs.set("padding_level", attrs.integer("padding_level") + kSignOffset);
    }
    const Var sums(b, b.call(*binding.as<node::OpCall>()->op, {as_unsigned(operands[0]), weights}, attrs));
    const Var wide = weights.cast(DType::Int32);
    return sums -
           (is_product ? wide.reduce("sum", {-2}) : wide.reduce("sum", axis_range(1, wide.rank()), false)) *
               kSignOffset;
  }
};

}  // namespace

void make_activations_unsigned(Module& module) {
  rewrite_module<SignFlipper>(module, [](const Function& function, const Binding& binding) {
    return is_integer_contraction(function, binding) &&
           function.type_of(binding.args[0]).as<TensorType>()->dtype == DType::Int8;
  });
}

}  // namespace relay::compiler::integers
