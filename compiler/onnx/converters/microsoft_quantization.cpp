// The quantised operators of the domain com.microsoft, which ONNX Runtime's quantiser writes. Most mean:
// dequantize, a float operator, quantize.

#include "compiler/onnx/quantized.h"
#include "compiler/ops/optional_operands.h"
#include "compiler/ops/quantized/quantized.h"

namespace relay::compiler::onnx {
namespace {

/// The standard operator `op` on other inputs. It gets the node's attributes, less those already read.
Vars as_standard(const NodeCall& call, std::string_view op, Vars inputs, int64_t opset) {
  NodeCall plain = call;
  plain.opset = opset;
  plain.inputs = std::move(inputs);
  for (const auto& [name, value] : call.attributes) {
    if (!call.read->attributes.insert(name).second) plain.attributes.erase(name);
  }
  return (*find_converter(op))(plain).vars;
}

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

/// QAttention's mask, as a bool that broadcasts to (batch, heads, queries, keys).
Var visible_keys(Var mask, const Dim& batch, const Dim& keys) {
  expect_integer(mask.dtype(), "the mask");
  if (mask.rank() == 2 || mask.rank() == 3) {
    const Var visible = mask.number(0.0) < mask;
    return (mask.rank() == 2 ? visible.unsqueeze(1) : visible).unsqueeze(1);
  }
  if (mask.rank() != 1) fail("takes a mask of rank 1, 2 or 3, not {}", to_string(mask.shape()));
  // The end of each sequence, and then perhaps the start of each.
  Builder& b = mask.builder();
  const Dim has_starts = equal(mask.size(), 2 * batch);
  b.require(equal(mask.size(), batch) || has_starts, "a mask of {} lengths does not fit a batch of {}",
            mask.size(), batch);
  const Var ends = mask.slice(0, 0, batch).along(0, 4);
  const Var starts = mask.slice(0, mask.size() - batch, batch).along(0, 4) * mask.number(has_starts);
  const Var positions = iota(b, keys).cast(mask.dtype());
  return (positions < ends).call("logical_and", {starts.call("less_equal", {positions})});
}

Vars quantized_attention(const NodeCall& call) {
  for (const std::string_view name : {"do_rotary", "past_present_share_buffer"}) {
    if (call.flag(name)) fail("is not supported with the attribute '{}'", name);
  }
  const Var x = call.input(0, 3);
  const Var projected = ColumnLevels(call, call.input(1, 2), 4, 7)
                            .multiply(x, one_or_each(call, 3, scale_input(call, 3), 1),
                                      one_or_each(call, 6, call.optional(6), 1), call.input(2, 1));
  const int64_t heads = call.positive("num_heads");
  expect_between(Shape{heads}, 1, kMaxWindow, "'num_heads'");
  call.b.require(equal(floor_mod(projected.dim(2), 3 * heads), 0),
                 "cannot share {} columns among the queries, keys and values of {} heads", projected.dim(2),
                 heads);
  const Dim depth = floor_div(projected.dim(2), 3 * heads);
  const Var parts = projected.reshape({x.dim(0), x.dim(1), 3, heads, depth}).transpose({2, 0, 3, 1, 4});
  const auto with_past = [&](int which) {
    const Var fresh = parts.pick(0, 1 + which);
    if (!call.optional(8)) return fresh;
    const Var past = call.input(8, 5);
    call.b.require(equal(past.dim(0), 2), "the past must hold keys and values, but has the shape {}",
                   past.shape());
    return concat({past.pick(0, which), fresh}, 2);
  };
  const Var keys = with_past(0);
  const Var values = with_past(1);

  const Var hidden = keys.number(call.number("mask_filter_value", -10000));
  const Var mask = call.optional(5)
                       ? where(visible_keys(call.input(5), x.dim(0), keys.dim(2)), keys.number(0.0), hidden)
                       : Var();
  Attrs attrs = {{"causal", call.flag("unidirectional")}};
  if (const double scale = call.number("scale", 0); scale != 0) attrs.set("scale", scale);
  const Var mixed = call_leaving_out(call.b, "nn.attention", {parts.pick(0, 0), keys, values, mask}, attrs);
  return {mixed.transpose({0, 2, 1, 3}).reshape({x.dim(0), x.dim(1), depth * heads}),
          concat({keys.unsqueeze(0), values.unsqueeze(0)}, 0)};
}

}  // namespace

void add_microsoft_quantization_converters(Converters& table) {
  const auto add = [&](const std::string& op, Converter converter) {
    table["com.microsoft." + op] = std::move(converter);
  };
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
