// Each tensor that `quantize` makes in the unwanted type is written as a sign flip of one in the wanted type.
// The flip moves down through whatever picks elements, and the readers that can do without it read past it.
// It is dead if they all can.

#include <algorithm>
#include <cmath>

#include "compiler/ir/op.h"
#include "compiler/ir/walk.h"
#include "compiler/ops/common.h"
#include "compiler/passes/integers/levels.h"
#include "compiler/passes/integers/steps.h"

namespace relay::compiler::integers {
namespace {

DType with_other_sign(DType byte) { return is_signed(byte) ? DType::UInt8 : DType::Int8; }

Var flipped(Var x) { return x.with(x.builder().call(op_of(CoreOp::FlipSign), {x})); }

class SignChooser : public Rewriter {
 public:
  SignChooser(const Function& source, Builder& builder, DType wanted)
      : Rewriter(source, builder),
        wanted_(wanted),
        unwanted_(with_other_sign(wanted)),
        offset_(is_signed(wanted) ? -128 : 128) {}

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    using enum CoreOp;
    const auto* call = binding.as<node::OpCall>();
    if (call == nullptr || args.empty() || is_constant_expression({b, args[0]})) return copy(binding, args);
    Vars operands = to_vars(b, args);
    if (is_integer_contraction(source, binding)) return contracted(binding, operands);
    if (is_op(*call->op, Quantize)) return quantized(binding, operands);
    if (!is_flip_of_wanted(operands[0])) return copy(binding, args);
    if (is_op(*call->op, Dequantize) && !call->attrs.has("bits") && can_shift(operands[2]))
      return copy(binding, {as_wanted(operands[0]), operands[1], shifted(operands[2])});
    if (picks_elements(*call)) {
      operands[0] = as_wanted(operands[0]);
    } else if (is_op(*call->op, Concat, Pad, Maximum, Minimum)) {
      for (Var& operand : operands) operand = as_wanted(operand);
    } else {
      return copy(binding, args);
    }
    return flipped({b, copy(binding, to_values(operands))});
  }

  bool is_flip_of_wanted(Var x) const {
    return made_by(b, x, CoreOp::FlipSign) != nullptr && x.dtype() == unwanted_;
  }

  /// `x` has the unwanted type.
  Var as_wanted(Var x) const { return is_flip_of_wanted(x) ? operands_of(x)[0] : flipped(x); }

  static bool can_shift(Var zero_point) {
    return size_of(zero_point.dtype()) == 1 ||
           std::abs(number_of(zero_point).value_or(HUGE_VAL)) <= UINT8_MAX;
  }

  /// The zero point of the same tensor in the wanted type.
  Var shifted(Var zero_point) const {
    if (zero_point.dtype() == unwanted_) return flipped(zero_point);
    return zero_point.cast(DType::Int32) + static_cast<double>(offset_);
  }

  Value quantized(const Binding& binding, const Vars& operands) {
    Attrs attrs = substitute(attrs_of(binding), symbols());
    const Var zero_point = operands[2];
    if (attrs.dtype("out_dtype", zero_point.dtype()) != unwanted_ || attrs.has("bits"))
      return copy(binding, to_values(operands));
    // NaN gives the level 0 of either type, so only a tensor without any can be quantised as the other at
    // once.
    const bool is_direct =
        is_arithmetic_on_levels(operands[0]) && number_of(operands[1]) > 0 && can_shift(zero_point);
    if (!is_direct) return flipped(flipped({b, copy(binding, to_values(operands))}));
    attrs.set("out_dtype", wanted_);
    return flipped(operands[0].call("quantize", {operands[1], shifted(zero_point)}, attrs));
  }

  /// The sum of x w is that of (x + offset) w, less the offset times that of w.
  Value contracted(const Binding& binding, const Vars& operands) {
    const Var weights = operands[1];
    // Other weights would be summed on each call.
    const bool pays = is_constant_expression(weights) || is_flip_of_wanted(operands[0]);
    if (operands[0].dtype() != unwanted_ || weights.dtype() == DType::UInt8 || !pays)
      return copy(binding, to_values(operands));
    const bool is_product = as_op(binding, CoreOp::MatMul) != nullptr;
    Attrs attrs = substitute(attrs_of(binding), symbols());
    if (!is_product) {
      const core::Window window = core::window_of_conv(attrs);
      const Shape none(window.before.size(), 0);
      const bool is_padded = window.before != none || window.after != none;
      attrs.set("padding_level", is_padded ? attrs.integer("padding_level") + offset_ : 0);
    }
    const Var sums(b, b.call(*binding.as<node::OpCall>()->op, {as_wanted(operands[0]), weights}, attrs));
    const Var wide = weights.cast(DType::Int32);
    const Var weight_sums =
        is_product ? wide.reduce("sum", {-2}) : wide.reduce("sum", axis_range(1, wide.rank()), false);
    return sums - weight_sums * static_cast<double>(offset_);
  }

  DType wanted_;
  DType unwanted_;
  int64_t offset_;
};

}  // namespace

void choose_signs(Module& module, DType activations) {
  const auto has_other_sign = [&](const Function& function, const Binding& binding) {
    return is_integer_contraction(function, binding) &&
           function.type_of(binding.args[0]).as<TensorType>()->dtype == with_other_sign(activations);
  };
  rewrite_module<SignChooser>(module, has_other_sign, activations);
}

}  // namespace relay::compiler::integers
