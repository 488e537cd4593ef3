#include "compiler/onnx/converter.h"

namespace relay::compiler::onnx {
namespace {

/// A fractional factor must not be rounded to an integer tensor's type.
Var scaled(Var x, double factor) {
  return (is_float(x.dtype()) || factor == 1 ? x : x.cast(DType::Float64)) * factor;
}

Var gemm(const NodeCall& call) {
  const Var left = call.flag("transA") ? call.input(0, 2).transpose({1, 0}) : call.input(0, 2);
  const Var right = call.flag("transB") ? call.input(1, 2).transpose({1, 0}) : call.input(1, 2);
  expect_same_type(left.dtype(), right.dtype(), "the operands");
  Var result = scaled(matmul(left, right, widened(left.dtype())), call.number("alpha", 1));
  if (call.optional(2) && call.number("beta", 1) != 0) {
    const Var bias = scaled(call.input(2).widened(), call.number("beta", 1));
    if (bias.dtype() == DType::Float64) result = result.cast(DType::Float64);
    result = (result + bias.cast(result.dtype())).reshape(result.shape());
  }
  return result.cast(left.dtype());
}

Var determinant(const NodeCall& call) {
  const Var x = call.input(0);
  const Shape batch = sub_shape(x.shape(), 0, x.rank() - 2);
  return x.reshape({product(batch), x.dim(-2), x.dim(-1)}).call("onnx.determinant").reshape(batch);
}

}  // namespace

void add_linear_converters(Converters& table) {
  table["MatMul"] = [](const NodeCall& call) {
    expect_same_type(call.input(0).dtype(), call.input(1).dtype(), "the operands");
    return matmul(call.input(0), call.input(1));
  };
  table["Gemm"] = gemm;
  table["Einsum"] = [](const NodeCall& call) {
    return call.var(call.b.tuple(to_values(call.inputs_from(0))))
        .call("einsum", {}, {{"equation", call.text("equation")}});
  };
  table["Det"] = determinant;
}

}  // namespace relay::compiler::onnx
