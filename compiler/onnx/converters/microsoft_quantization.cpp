// The quantised operators of the domain com.microsoft, which ONNX Runtime's quantiser writes. Most mean:
// dequantize, a float operator, quantize.

#include "compiler/onnx/microsoft.h"
#include "compiler/onnx/quantized.h"
#include "compiler/ops/quantized/quantized.h"

namespace relay::compiler::onnx {
namespace {

/// The input `index`, by the scale and the zero point that follow it.
Var dequantized_input(const NodeCall& call, size_t index) {
  const Var levels = call.input(index);
  return TensorScale(call, index + 1, levels.dtype()).dequantize(levels);
}

/// The inputs are `operands` tensors with their scales and zero points, then those of the result.
Var between_scales(const NodeCall& call, std::string_view op, size_t operands, int64_t opset = 13) {
  Vars inputs;
  for (size_t i = 0; i < operands; ++i) inputs.push_back(dequantized_input(call, 3 * i));
  return TensorScale(call, 3 * operands, call.input(0).dtype())
      .quantize(as_standard(call, op, std::move(inputs), opset)[0]);
}

Var qlinear_pool(const NodeCall& call, std::string_view op) {
  const bool has_channels_last = call.flag("channels_last");
  const Var x = dequantized_input(call, 0);
  const Var pooled = as_standard(call, op, {has_channels_last ? x.move_axis(-1, 1) : x}, 13)[0];
  return TensorScale(call, 3, call.input(0).dtype())
      .quantize(has_channels_last ? pooled.move_axis(1, -1) : pooled);
}

Var qlinear_softmax(const NodeCall& call) {
  // Unlike Softmax's, its default axis is the last in every opset.
  const int64_t opset = call.integer("opset");
  const bool has_default_axis = !call.has("axis");
  return between_scales(call, "Softmax", 1, has_default_axis ? 13 : opset);
}

Var qlinear_concat(const NodeCall& call) {
  Vars parts = {dequantized_input(call, 2)};
  for (size_t index = 5; index < call.inputs.size(); index += 3)
    parts.push_back(dequantized_input(call, index));
  return TensorScale(call, 0, call.input(2).dtype()).quantize(as_standard(call, "Concat", parts, 13)[0]);
}

Var qlinear_where(const NodeCall& call) {
  const Var chosen = where(call.input(0), dequantized_input(call, 1), dequantized_input(call, 4));
  return TensorScale(call, 7, call.input(1).dtype()).quantize(chosen);
}

/// Weights whose scales and zero points are one for all, or one for each column.
struct ColumnLevels {
  ColumnLevels(const NodeCall& call, Var weights, size_t scale_index, size_t zero_index)
      : levels(weights), scale(scale_input(call, scale_index)), zero_point(call.optional(zero_index)) {
    // A batch of matrices may have a row of them for each, which broadcasts.
    const Dim columns = weights.rank() > 1 ? weights.dim(-1) : 1;
    if (scale.rank() <= 1) scale = one_or_each(call, scale_index, scale, columns);
    if (zero_point && zero_point.rank() <= 1) zero_point = one_or_each(call, zero_index, zero_point, columns);
  }

  /// The product of a quantised matrix and the weights, as floats.
  Var multiply(Var left, Var left_scale, Var left_zero, Var bias) const {
    const Var sums = integer_product(left, levels, left_zero, zero_point);
    const Var result = sums.cast(DType::Float32) * (left_scale.widened() * scale.widened());
    return (bias ? result + bias.widened() : result).cast(scale.dtype());
  }

  Var levels;
  Var scale;
  Var zero_point;
};

Var quantized_gemm(const NodeCall& call) {
  const auto matrix = [&](size_t index, std::string_view transposes) {
    return call.integer(transposes, 0) != 0 ? call.input(index, 2).transpose({1, 0}) : call.input(index, 2);
  };
  const Var left = matrix(0, "transA");
  const TensorScale rows(call, 1, left.dtype());
  const ColumnLevels weights(call, matrix(3, "transB"), 4, 5);
  Var sums = integer_product(left, weights.levels, rows.zero_point, weights.zero_point);
  if (call.optional(6)) sums = (sums + call.input(6)).reshape(sums.shape());
  const Var factor = rows.scale * call.number("alpha", 1) * weights.scale;
  const Var result = sums.call("dequantize", {factor, sums.number(0.0)});
  return call.optional(7) ? TensorScale(call, 7, left.dtype()).quantize(result) : result;
}

Var dynamic_quantize_matmul(const NodeCall& call) {
  const auto [levels, scale, zero_point] = quantize_dynamically(call.input(0));
  return ColumnLevels(call, call.input(1), 2, 3).multiply(levels, scale, zero_point, call.optional(4));
}

Var matmul_integer_to_float(const NodeCall& call) {
  const Var scale = scale_input(call, 2);
  return ColumnLevels(call, call.input(1), 3, 5)
      .multiply(call.input(0), scale.size() == 1 ? scale.scalar() : scale,
                one_or_each(call, 4, call.optional(4), 1), call.optional(6));
}

Vars quantized_attention(const NodeCall& call) {
  const Var projected = ColumnLevels(call, call.input(1, 2), 4, 7)
                            .multiply(call.input(0, 3), one_or_each(call, 3, scale_input(call, 3), 1),
                                      one_or_each(call, 6, call.optional(6), 1), call.input(2, 1));
  return attend_to_projection(call, projected, {.mask = 5, .past = 8});
}

}  // namespace

void add_microsoft_quantization_converters(Converters& table) {
  const auto add = std::bind_front(add_microsoft, std::ref(table));
  for (const char* op : {"QuantizeLinear", "DequantizeLinear"}) add(op, table.at(op));
  for (const char* op : {"Add", "Mul"})
    add(std::string("QLinear") + op, [op](const NodeCall& call) { return between_scales(call, op, 2); });
  for (const char* op : {"Sigmoid", "LeakyRelu"})
    add(std::string("QLinear") + op, [op](const NodeCall& call) { return between_scales(call, op, 1); });
  for (const char* op : {"AveragePool", "GlobalAveragePool"})
    add(std::string("QLinear") + op, [op](const NodeCall& call) { return qlinear_pool(call, op); });
  add("QLinearSoftmax", qlinear_softmax);
  add("QLinearConcat", qlinear_concat);
  add("QLinearWhere", qlinear_where);
  add("QGemm", quantized_gemm);
  add("DynamicQuantizeMatMul", dynamic_quantize_matmul);
  add("MatMulIntegerToFloat", matmul_integer_to_float);
  add("QAttention", quantized_attention);
}

}  // namespace relay::compiler::onnx
