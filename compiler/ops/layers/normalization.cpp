#include "compiler/ops/layers/normalization.h"

#include "compiler/ops/common.h"

namespace relay::compiler {
namespace {

Var inverse_root(Var variance, double epsilon) {
  return variance.number(1.0) / (variance + epsilon).call("sqrt");
}

}  // namespace

Moments moments(Var x, const Axes& axes) {
  const Var mean = x.reduce("mean", axes);
  const Var deviation = x - mean;
  return {mean, deviation, (deviation * deviation).reduce("mean", axes)};
}

Normalized standardize(Var x, const Axes& axes, double epsilon) {
  const Moments seen = moments(x, axes);
  const Var factor = inverse_root(seen.variance, epsilon);
  return {seen.deviation * factor, seen.mean, factor};
}

Normalized normalize_mean_square(Var x, const Axes& axes, double epsilon) {
  const Var factor = inverse_root((x * x).reduce("mean", axes), epsilon);
  return {x * factor, {}, factor};
}

Var standardize_groups(Var x, int axis, int64_t groups, double epsilon) {
  const Dim channels = x.dim(axis);
  x.builder().require(equal(floor_mod(channels, groups), 0), "cannot split {} channels into {} groups",
                      channels, groups);
  const Dim elements = floor_div(channels, groups) * product(part(x.shape(), axis + 1));
  return standardize(x.reshape(joined(part(x.shape(), 0, axis), {groups, elements})), {axis + 1}, epsilon)
      .values;
}

Var scale_and_shift(Var x, Var scale, Var shift) {
  if (scale) x = x * scale.cast(x.dtype());
  return shift ? x + shift.cast(x.dtype()) : x;
}

Var normalize_batch(Var x, const BatchNorm& parameters, double epsilon) {
  Var factor = inverse_root(parameters.variance, epsilon);
  if (parameters.scale) factor = parameters.scale * factor;
  const Var scaled_mean = parameters.mean * factor;
  return scale_and_shift(x, factor, parameters.shift ? parameters.shift - scaled_mean : -scaled_mean);
}

Var normalize_local_response(Var x, int axis, const LocalResponse& response) {
  Builder& b = x.builder();
  expect_between(Shape{response.size}, 1, kMaxWindow, "a window's size");
  // A pad and a gather keep the axes of `x`, so that transposes can move through them.
  const Shape none(x.rank(), 0);
  const Var squares = x.with(core::pad(b, x * x, with_length(none, axis, response.before),
                                       with_length(none, axis, response.size - 1 - response.before),
                                       "constant", x.number(0.0)));
  const Var neighbours =
      squares.take(iota(b, response.size).unsqueeze(1) + iota(b, x.dim(axis)), axis, "clip");
  const Var base =
      neighbours.reduce("sum", {axis}, false) * (response.alpha / static_cast<double>(response.size)) +
      response.bias;
  return x * base.call("onnx.power", {x.number(-response.beta)});
}

}  // namespace relay::compiler
