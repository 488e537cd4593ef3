#include "compiler/onnx/converter.h"

namespace relay::compiler::onnx {
namespace {

struct Moments {
  Var mean;
  Var deviation;
  Var variance;
};

Moments moments(Var x, const Axes& axes) {
  const Var mean = x.reduce("mean", axes);
  const Var deviation = x - mean;
  return {mean, deviation, (deviation * deviation).reduce("mean", axes)};
}

Var inverse_root(const NodeCall& call, Var variance) {
  return variance.number(1.0) / (variance + call.number("epsilon", 1e-5F)).call("sqrt");
}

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
  const Var factor = parameter(1) * inverse_root(call, variance);
  return joined({(x * factor + (parameter(2) - mean * factor)).cast(input.dtype()).reshape(input.shape())},
                running);
}

Var instance_normalization(const NodeCall& call) {
  const Var x = call.input(0).widened();
  const Moments seen = moments(x, axis_range(x.axis(2), x.rank()));
  const Var normal = seen.deviation * inverse_root(call, seen.variance);
  return (normal * per_channel(call.input(1), x) + per_channel(call.input(2), x)).cast(call.input(0).dtype());
}

Var group_normalization(const NodeCall& call) {
  const Var x = stashed_input(call);
  const Dim groups = call.positive("num_groups");
  call.b.require(equal(floor_mod(x.dim(1), groups), 0), "cannot split {} channels into {} groups", x.dim(1),
                 groups);
  const Var grouped =
      x.reshape({x.dim(0), groups, floor_div(x.dim(1), groups) * product(part(x.shape(), 2))});
  const Moments seen = moments(grouped, {2});
  Var normal = seen.deviation * inverse_root(call, seen.variance);
  // Opset 18 has a scale and a bias for each group, and opset 21 for each channel.
  if (call.opset >= 21 || call.input(1).size() == x.dim(1)) normal = normal.reshape(x.shape());
  const Var result = normal * per_channel(call.input(1), normal) + per_channel(call.input(2), normal);
  return result.reshape(x.shape()).cast(call.input(0).dtype());
}

Vars layer_normalization(const NodeCall& call) {
  const Var x = stashed_input(call);
  const Moments seen = moments(x, axis_range(x.axis(call.integer("axis", -1)), x.rank()));
  const Var inverse = inverse_root(call, seen.variance);
  Var result = seen.deviation * inverse * call.input(1).cast(x.dtype());
  if (const Var bias = call.optional(2)) result = result + bias.cast(x.dtype());
  const DType stash = call.dtype("stash_type", DType::Float32);
  return {result.cast(call.input(0).dtype()), seen.mean.cast(stash), inverse.cast(stash)};
}

/// The result, and the inverse of the root mean square.
Vars rms_normalization(const NodeCall& call) {
  const Var x = stashed_input(call);
  const Var scale = call.input(1);
  const Var mean_square = (x * x).reduce("mean", axis_range(x.axis(call.integer("axis", -1)), x.rank()));
  const Var inverse = inverse_root(call, mean_square);
  return {(x * inverse * scale.cast(x.dtype())).cast(scale.dtype()),
          inverse.cast(call.dtype("stash_type", DType::Float32))};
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
  const Shape none(x.rank(), 0);
  const Var squares = call.var(core::pad(call.b, x * x, with_length(none, 1, (size - 1) / 2),
                                         with_length(none, 1, size / 2), "constant", x.number(0.0)));
  const Var neighbours = squares.take(iota(call.b, size).unsqueeze(1) + iota(call.b, x.dim(1)), 1, "clip");
  const Var base =
      neighbours.reduce("sum", {1}, false) * (call.number("alpha", 1e-4F) / static_cast<double>(size)) +
      call.number("bias", 1);
  return (x * base.call("onnx.power", {x.number(-call.number("beta", 0.75))})).cast(call.input(0).dtype());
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
