#include "compiler/onnx/quantized.h"

#include "compiler/ops/quantized/quantized.h"

namespace relay::compiler::onnx {

Var scale_input(const NodeCall& call, size_t index) {
  const Var scale = call.input(index);
  expect_usable_scale(call.b, scale, fmt::format("the scale '{}'", call.node.inputs[index]));
  return scale;
}

Var one_or_each(const NodeCall& call, size_t index, Var parameter, const Dim& length) {
  if (!parameter) return parameter;
  const Dim count = parameter.size();
  const std::string& name = call.node.inputs[index];
  if (length == 1) {
    call.b.require(equal(count, 1), "'{}' must have 1 value, but has {}", name, count);
  } else {
    call.b.require(equal(count, 1) || equal(count, length), "'{}' must have 1 or {} values, but has {}", name,
                   length, count);
  }
  return count == 1 || length == 1 ? parameter.scalar() : parameter.flattened();
}

TensorScale::TensorScale(const NodeCall& call, size_t index, DType dtype)
    : scale(one_or_each(call, index, scale_input(call, index), 1)),
      zero_point(one_or_each(call, index + 1, call.optional(index + 1), 1)) {
  if (!zero_point) zero_point = call.var(call.b.integer(dtype, 0));
}

Var integer_product(Var left, Var right, Var left_zero, Var right_zero) {
  if (left.rank() == 0 || right.rank() == 0) fail_shapes("cannot multiply a scalar as a matrix");
  if (right.rank() == 1) return integer_product(left, right.unsqueeze(1), left_zero, right_zero).squeeze(-1);
  if (left.rank() == 1) return integer_product(left.unsqueeze(0), right, left_zero, right_zero).squeeze(-2);
  const auto or_zero = [](Var zero_point, Var x) {
    return !zero_point ? x.number(0.0) : zero_point.size() == 1 ? zero_point.scalar() : zero_point;
  };
  left_zero = or_zero(left_zero, left);
  if (left_zero.rank() == 1) left_zero = left_zero.unsqueeze(1);
  return left.with(integer_matmul(left.builder(), left, left_zero, right, or_zero(right_zero, right)));
}

}  // namespace relay::compiler::onnx
