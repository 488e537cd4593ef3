// The operators that ONNX Runtime's optimiser makes of several standard ones. Each is spelled out again.

#include "compiler/onnx/microsoft.h"
#include "compiler/ops/layers/normalization.h"

namespace relay::compiler::onnx {
namespace {

Var plus_optional(Var x, Var added) { return added ? x + added.cast(x.dtype()) : x; }

Var gelu_after_bias(const NodeCall& call, bool uses_tanh) {
  return plus_optional(call.input(0).widened(), call.optional(1))
      .call("onnx.gelu", {}, {{"tanh", uses_tanh}})
      .cast(call.input(0).dtype());
}

Var quick_gelu(const NodeCall& call) {
  const Var x = call.input(0).widened();
  return (x * (x * call.number("alpha", 1.702F)).call("sigmoid")).cast(call.input(0).dtype());
}

double fused_epsilon(const NodeCall& call) { return call.number("epsilon", 1e-12F); }

Vars skip_normalization(const NodeCall& call, bool subtracts_mean) {
  const DType dtype = call.input(0).dtype();
  const Var sum =
      plus_optional(call.input(0).widened() + call.input(1).widened(), call.optional(subtracts_mean ? 4 : 3))
          .reshape(call.input(0).shape());
  const Normalized normal =
      (subtracts_mean ? standardize : normalize_mean_square)(sum, {sum.rank() - 1}, fused_epsilon(call));
  const Var result =
      scale_and_shift(normal.values, call.input(2, 1), subtracts_mean ? call.optional(3) : Var());
  const Var mean = subtracts_mean ? normal.mean : sum.number(0.0).broadcast_to(normal.factor.shape());
  return {result.cast(dtype), mean, normal.factor, sum.cast(dtype)};
}

Vars embed_and_normalize(const NodeCall& call) {
  const Var ids = call.input(0, 2);
  const Var words = call.input(2, 2);
  const Var positions = call.optional(8) ? call.input(8, 2) : iota(call.b, ids.dim(1));
  Var sum = words.take(ids, 0).widened() + call.input(3, 2).take(positions, 0).widened();
  if (call.optional(1) || call.optional(4)) sum = sum + call.input(4, 2).take(call.input(1, 2), 0).widened();
  const Var result =
      scale_and_shift(standardize(sum, {2}, fused_epsilon(call)).values, call.input(5, 1), call.input(6, 1));
  // It only tells shape inference whether the second output is there.
  call.integer("mask_index_type", 0);
  const Var mask = call.optional(7) ? call.input(7, 2) : ids.number(0.0).broadcast_to(ids.shape());
  const Var lengths = mask.call("equal", {mask.number(1.0)}).cast(DType::Int32).reduce("sum", {1}, false);
  return {result.cast(words.dtype()), lengths, sum.cast(words.dtype())};
}

Var fused_matmul(const NodeCall& call) {
  const auto operand = [&](size_t index, const std::string& side) {
    Var x = call.input(index);
    if (call.integer("transBatch" + side, 0) != 0) {
      expect_min_rank(x.shape(), 3, "an operand with 'transBatch'");
      x = x.move_axis(0, -2);
    }
    return call.integer("trans" + side, 0) != 0 && x.rank() > 1 ? x.move_axis(-1, -2) : x;
  };
  const DType dtype = call.input(0).dtype();
  expect_same_type(dtype, call.input(1).dtype(), "the operands");
  return (matmul(operand(0, "A"), operand(1, "B"), widened(dtype)) * call.number("alpha", 1)).cast(dtype);
}

/// A standard activation, with the attributes that it has as a node of its own.
Var activated(const NodeCall& call, std::string_view name, Var x, const Attributes& attributes) {
  NodeCall activation = call;
  // Clip's bounds are attributes there.
  activation.opset = 10;
  activation.inputs = {x};
  activation.attributes.clear();
  for (const auto& [key, value] : attributes) activation.attributes[key] = &value;
  return (*find_converter(name))(activation).vars[0];
}

Var fused_convolution(const NodeCall& call) {
  const std::string_view name = call.choice(
      "activation", {"Identity", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "HardSwish", "Clip"});
  const std::vector<double> numbers = call.numbers("activation_params");
  const size_t wanted = name == "Clip" || name == "HardSigmoid" ? 2 : name == "LeakyRelu" ? 1 : 0;
  if (numbers.size() < wanted)
    fail("{} needs {} 'activation_params', but has {}", name, wanted, numbers.size());
  Attributes attributes;
  if (wanted > 0) attributes[name == "Clip" ? "min" : "alpha"] = numbers[0];
  if (wanted > 1) attributes[name == "Clip" ? "max" : "beta"] = numbers[1];
  const Var sums = as_standard(call, "Conv", {call.input(0), call.input(1), call.optional(2)})[0];
  return activated(call, name, plus_optional(sums, call.optional(3)), attributes);
}

Var fused_gemm(const NodeCall& call) {
  const std::string_view name = call.choice(
      "activation", {"Identity", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "Elu", "Selu",
                     "Softplus", "Softsign", "ThresholdedRelu", "ScaledTanh", "ParametricSoftplus"});
  Attributes attributes;
  for (const std::string key : {"alpha", "beta", "gamma"}) {
    if (call.has("activation_" + key)) attributes[key] = call.number("activation_" + key);
  }
  const Var sums = as_standard(call, "Gemm", {call.input(0), call.input(1), call.optional(2)})[0];
  return activated(call, name, sums, attributes);
}

}  // namespace

void add_microsoft_fused_converters(Converters& table) {
  const auto add = std::bind_front(add_microsoft, std::ref(table));
  add("Gelu", [](const NodeCall& call) { return call.input(0).call("onnx.gelu"); });
  add("BiasGelu", [](const NodeCall& call) { return gelu_after_bias(call, false); });
  add("FastGelu", [](const NodeCall& call) { return gelu_after_bias(call, true); });
  add("QuickGelu", quick_gelu);
  add("SkipLayerNormalization", [](const NodeCall& call) { return skip_normalization(call, true); });
  add("SkipSimplifiedLayerNormalization",
      [](const NodeCall& call) { return skip_normalization(call, false); });
  add("EmbedLayerNormalization", embed_and_normalize);
  add("FusedMatMul", fused_matmul);
  add("TransposeMatMul", fused_matmul);
  add("FusedConv", fused_convolution);
  add("FusedGemm", fused_gemm);
}

}  // namespace relay::compiler::onnx
