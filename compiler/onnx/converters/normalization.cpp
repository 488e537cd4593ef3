#include "compiler/ops/layers/normalization.h"
#include "compiler/onnx/converter.h"

namespace relay::compiler::onnx {
namespace {

double epsilon_of(const NodeCall& call) { return call.number("epsilon", 1e-5F); }

/// The node's input, in float32 or the wider type that `stash_type` asks for.
Var stashed_input(const NodeCall& call) {
  const bool in_float64 = call.dtype("stash_type", DType::Float32) == DType::Float64;
  return in_float64 ? call.input(0).cast(DType::Float64) : call.input(0).widened();
}

/// A parameter with one value per channel, ready to combine with `x`.
Var per_channel(Var parameter, Var x) {
  x.builder().require(equal(parameter.size(), x.dim(1)),
                      "a parameter of shape {} does not fit the channels of {}", parameter.shape(),
                      x.shape());
  return parameter.cast(x.dtype()).along(1, x.rank());
}

Vars batch_normalization(const NodeCall& call) {
  const Var input = call.input(0);
  const Var x = input.rank() == 1 ? input.widened().unsqueeze(1) : input.widened();
  const auto parameter = [&](size_t index) {
    return call.flag("spatial", true) ? per_channel(call.input(index), x) : call.input(index).cast(x.dtype());
  };
  Var mean = parameter(3);
  Var variance = parameter(4);
  Vars running;
  if (call.flag("training_mode")) {
    const Moments seen = moments(x, joined({0}, axis_range(2, x.rank())));
    const double momentum = call.number("momentum", 0.9F);
    const auto updated = [&](Var before, Var now, Var declared) {
      return (before * momentum + now * (1 - momentum)).reshape(declared.shape()).cast(declared.dtype());
    };
    running = {updated(mean, seen.mean, call.input(3)), updated(variance, seen.variance, call.input(4))};
    mean = seen.mean;
    variance = seen.variance;
  } else if (call.wants_output(1)) {
    fail("the node asks for running statistics: export the model for inference");
  }
  const Var result = normalize_batch(x, {mean, variance, parameter(1), parameter(2)}, epsilon_of(call));
  return joined({result.cast(input.dtype()).reshape(input.shape())}, running);
}

/// Applies the node's scale and bias, which have a value for each index of axis 1.
Var with_channel_parameters(const NodeCall& call, Var x) {
  const Var scale = per_channel(call.input(1), x);
  return scale_and_shift(x, scale, per_channel(call.input(2), x));
}

Var instance_normalization(const NodeCall& call) {
  const Var x = call.input(0).widened();
  const Var normal = standardize(x, axis_range(x.axis(2), x.rank()), epsilon_of(call)).values;
  return with_channel_parameters(call, normal).cast(call.input(0).dtype());
}

Var group_normalization(const NodeCall& call) {
  const Var x = stashed_input(call);
  Var normal = standardize_groups(x, 1, call.positive("num_groups"), epsilon_of(call));
  // Opset 18 has a scale and a bias for each group, and opset 21 for each channel.
  if (call.opset >= 21 || call.input(1).size() == x.dim(1)) normal = normal.reshape(x.shape());
  return with_channel_parameters(call, normal).reshape(x.shape()).cast(call.input(0).dtype());
}

Axes from_named_axis(const NodeCall& call, Var x) {
  return axis_range(x.axis(call.integer("axis", -1)), x.rank());
}

Vars layer_normalization(const NodeCall& call) {
  const Var x = stashed_input(call);
  const Normalized normal = standardize(x, from_named_axis(call, x), epsilon_of(call));
  const Var result = scale_and_shift(normal.values, call.input(1), call.optional(2));
  const DType stash = call.dtype("stash_type", DType::Float32);
  return {result.cast(call.input(0).dtype()), normal.mean.cast(stash), normal.factor.cast(stash)};
}

/// The result, and the inverse of the root mean square.
Vars rms_normalization(const NodeCall& call) {
  const Var x = stashed_input(call);
  const Var scale = call.input(1);
  const Normalized normal = normalize_mean_square(x, from_named_axis(call, x), epsilon_of(call));
  return {scale_and_shift(normal.values, scale, {}).cast(scale.dtype()),
          normal.factor.cast(call.dtype("stash_type", DType::Float32))};
}

Axes mean_variance_axes(const NodeCall& call) {
  if (!call.has("axes"))
    return call.opset < 9 && call.flag("across_channels") ? Axes{0, 1, 2, 3} : Axes{0, 2, 3};
  const Axes axes = call.integers("axes");
  return axes.empty() ? axis_range(0, call.input(0).rank()) : axes;
}

Var mean_variance_normalization(const NodeCall& call) {
  const Moments seen = moments(call.input(0).widened(), mean_variance_axes(call));
  const Var spread = seen.variance.call("sqrt") + call.number("epsilon", 1e-9F);
  const bool divides = call.opset >= 9 || call.flag("normalize_variance", true);
  return (divides ? seen.deviation / spread : seen.deviation).cast(call.input(0).dtype());
}

Var lp_normalization(const NodeCall& call) {
  const Var x = call.input(0).widened();
  const Axes axes = {call.integer("axis", -1)};
  const int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) fail("the attribute 'p' must be 1 or 2, but is {}", p);
  const Var norm = p == 1 ? x.call("abs").reduce("sum", axes) : (x * x).reduce("sum", axes).call("sqrt");
  const Var zero = x.number(0.0);
  return where(norm.call("equal", {zero}), zero, x / norm).cast(call.input(0).dtype());
}

Var local_response_normalization(const NodeCall& call) {
  const Var x = call.input(0).widened();
  const int64_t size = call.positive("size");
  expect_min_rank(x.shape(), 2, "an input");
  const LocalResponse response = {size, (size - 1) / 2, call.number("bias", 1), call.number("alpha", 1e-4F),
                                  call.number("beta", 0.75)};
  return normalize_local_response(x, 1, response).cast(call.input(0).dtype());
}

}  // namespace

void add_normalization_converters(Converters& table) {
  table["BatchNormalization"] = batch_normalization;
  table["InstanceNormalization"] = instance_normalization;
  table["GroupNormalization"] = group_normalization;
  table["LayerNormalization"] = layer_normalization;
  table["RMSNormalization"] = [](const NodeCall& call) { return rms_normalization(call)[0]; };
  // ONNX Runtime's own name for it, which its tools write in the standard domain.
  table["SimplifiedLayerNormalization"] = rms_normalization;
  table["MeanVarianceNormalization"] = mean_variance_normalization;
  table["LpNormalization"] = lp_normalization;
  table["LRN"] = local_response_normalization;
}

}  // namespace relay::compiler::onnx
