#include "compiler/onnx/converter.h"
#include "compiler/onnx/sizes.h"

namespace relay::compiler::onnx {
namespace {

/// A fractional factor must not be rounded to an integer tensor's type.
Var scaled(Var x, double factor) {
  return (is_float(x.dtype()) || factor == 1 ? x : x.cast(DType::Float64)) * factor;
}

Var gemm(const NodeCall& call) {
  const auto oriented = [&](Var x, std::string_view transposes) {
    return call.integer(transposes, 0) != 0 && x.rank() > 1 ? x.move_axis(-1, -2) : x;
  };
  Var left = call.input(0);
  // ONNX Runtime takes a vector for one row, which is what a squeezed batch of one gives.
  if (call.opset < 29) left = left.rank() == 1 ? left.unsqueeze(0) : call.input(0, 2);
  left = oriented(left, "transA");
  const Var right = oriented(call.input(1, 2), "transB");
  expect_same_type(left.dtype(), right.dtype(), "the operands");
  Var result = scaled(matmul(left, right, widened(left.dtype())), call.number("alpha", 1));
  const double beta = call.number("beta", 1);
  if (call.optional(2) && beta != 0) {
    const Var bias = scaled(call.input(2).widened(), beta);
    if (bias.dtype() == DType::Float64) result = result.cast(DType::Float64);
    result = (result + bias.cast(result.dtype())).reshape(result.shape());
  }
  return result.cast(left.dtype());
}

Var grouped_matmul(const NodeCall& call) {
  const Var x = call.input(0, 2);
  const Var weights = call.integer("transB", 0) != 0 ? call.input(1, 3).move_axis(2, 1) : call.input(1, 3);
  const Var groups = call.input(2, 2);
  Var result = x.call("onnx.grouped_matmul", {weights, groups});
  if (call.optional(3)) {
    const Var bias = call.input(3, 2);
    call.b.require(same_shape(bias.shape(), Shape{weights.dim(0), weights.dim(2)}),
                   "a bias of shape {} does not fit {} groups of {} outputs", bias.shape(), weights.dim(0),
                   weights.dim(2));
    result = result + bias.take(groups, 0).widened();
  }
  return result.cast(x.dtype());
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
  table["GroupedMatMul"] = grouped_matmul;
  table["Einsum"] = [](const NodeCall& call) {
    return call.var(call.b.tuple(to_values(call.inputs_from(0))))
        .call("einsum", {}, {{"equation", call.text("equation")}});
  };
  table["Det"] = determinant;
}

}  // namespace relay::compiler::onnx
