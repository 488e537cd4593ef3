// Fourier transforms, window functions and mel filters. Complex numbers lie along a last axis of length 2.

#include <numbers>

#include "compiler/onnx/converter.h"
#include "compiler/onnx/sizes.h"

namespace relay::compiler::onnx {
namespace {

struct Complex {
  Var real;
  Var imaginary;
};

/// Crops the last axis, or pads it with zeros.
Var with_last_length(Var x, const Dim& length) {
  if (x.dim(-1) == length) return x;
  const Shape none(x.rank(), 0);
  return x.with(core::pad(x.builder(), x, none, with_length(none, x.rank() - 1, length - x.dim(-1)),
                          "constant", x.number(0.0)));
}

/// The last axis holds a real part, and maybe an imaginary one.
Complex to_complex(Var x) {
  x.builder().require(x.dim(-1) >= 1 && x.dim(-1) <= 2,
                      "the last axis of a signal must have length 1 or 2, not {}", x.dim(-1));
  const Var both = with_last_length(x.widened(), 2);
  return {both.pick(-1, 0), both.pick(-1, 1)};
}

/// Along the last axis.
Complex transform(const Complex& x, bool inverse) {
  Builder& b = x.real.builder();
  const Vars parts = to_vars(b, b.fields(x.real.call("dft", {x.imaginary}, {{"inverse", inverse}})));
  return {parts[0], parts[1]};
}

Var first_bins(const Complex& x, const Dim& count) {
  return concat({x.real.slice(-1, 0, count).unsqueeze(-1), x.imaginary.slice(-1, 0, count).unsqueeze(-1)},
                -1);
}

/// The whole spectrum of a real signal of `length`, from its first half.
Complex mirrored(const Complex& half, const Dim& length) {
  const Var bins = iota(half.real.builder(), length);
  const Var sources = minimum(bins, bins.number(length) - bins);
  const auto spread = [&](Var x) {
    return with_last_length(x, floor_div(length, 2) + 1).take(sources, -1, "clip");
  };
  const Var imaginary = spread(half.imaginary);
  return {spread(half.real), where(sources < bins, -imaginary, imaginary)};
}

Var fourier_transform(const NodeCall& call) {
  Builder& b = call.b;
  const Var x = call.input(0);
  const bool inverse = call.flag("inverse");
  const bool onesided = call.flag("onesided");
  const Dim named = call.opset < 20    ? call.integer("axis", 1)
                    : call.optional(2) ? call.input(2).to_dim()
                                       : -2;
  const Dim axis = normalize_axis(b, named, x.rank());
  b.require(axis < x.rank() - 1, "cannot transform along the last axis, which holds the complex parts");
  Shape shape = sub_shape(x.shape(), 0, x.rank() - 1);
  const Shape lines = around_axis(shape, axis);
  const Dim length = as_size(b, call.optional(1)      ? call.input(1).to_dim()
                                : inverse && onesided ? (lines[1] - 1) * 2
                                                      : lines[1]);

  const Complex signal = to_complex(x.reshape(joined(lines, {x.dim(-1)})).transpose({0, 2, 1, 3}));
  const Var result =
      inverse && onesided
          ? transform(mirrored(signal, length), true).real.unsqueeze(-1)
          : first_bins(
                transform({with_last_length(signal.real, length), with_last_length(signal.imaginary, length)},
                          inverse),
                onesided ? min(floor_div(length, 2) + 1, length) : length);
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = select(equal(axis, i), result.dim(2), shape[i]);
  return result.transpose({0, 2, 1, 3}).reshape(joined(shape, {result.dim(3)})).cast(x.dtype());
}

Var short_time_transform(const NodeCall& call) {
  Builder& b = call.b;
  const Var x = call.input(0).rank() == 2 ? call.input(0).unsqueeze(2) : call.input(0, 3);
  const Var window = call.optional(2);
  const Dim step = call.input(1).to_dim();
  const Dim length = as_size(b, call.optional(3) ? call.input(3).to_dim()
                                : window         ? window.size()
                                                 : x.dim(1));
  b.require(step > 0 && length > 0 && length <= x.dim(1), "cannot cut {} samples into frames of {} every {}",
            x.dim(1), length, step);
  const Var starts = iota(b, as_size(b, floor_div(x.dim(1) - length, step) + 1));
  Var frames = x.widened().take((starts * starts.number(step)).unsqueeze(1) + iota(b, length), 1, "clip");
  if (window) frames = frames * window.widened().reshape({length, 1});
  return first_bins(transform(to_complex(frames), false),
                    call.flag("onesided", true) ? floor_div(length, 2) + 1 : length)
      .cast(x.dtype());
}

/// The sum of coefficients[k] * cos(2 pi k n / period).
Var cosine_window(const NodeCall& call, const std::vector<double>& coefficients) {
  const Dim size = as_size(call.b, call.input(0).to_dim());
  const Var positions = iota(call.b, size).cast(DType::Float64);
  const Var turns = positions / positions.number(call.flag("periodic", true) ? size : size - 1);
  Var sum = positions.number(coefficients[0]);
  for (size_t k = 1; k < coefficients.size(); ++k) {
    sum = sum + (turns * (2 * std::numbers::pi * static_cast<double>(k))).call("cos") * coefficients[k];
  }
  return sum.cast(call.dtype("output_datatype", DType::Float32));
}

Var hamming_window(const NodeCall& call) {
  if (call.opset < 29) return cosine_window(call, {25.0 / 46, -21.0 / 46});
  return cosine_window(call, {call.number("alpha", 0.54F), -call.number("beta", 0.46F)});
}

/// Triangles whose corners are evenly spaced in mels, and rounded down to bins.
Var mel_weight_matrix(const NodeCall& call) {
  Builder& b = call.b;
  const auto real = [&](size_t index) { return call.input(index).scalar().cast(DType::Float64); };
  const auto mel = [](Var hertz) { return (hertz * (1.0 / 700) + 1.0).call("log10") * 2595.0; };
  const Dim bands = as_size(b, call.input(0).to_dim());
  const Var low = mel(real(3));
  const Var mels =
      iota(b, bands + 2).cast(DType::Float64) * ((mel(real(4)) - low) / low.number(bands + 2)) + low;
  const Var hertz = (low.number(10.0).call("onnx.power", {mels * (1.0 / 2595)}) + -1.0) * 700.0;
  const Var corners = ((real(1) + 1.0) * hertz / real(2)).call("floor");
  const Var left = corners.slice(0, 0, bands);
  const Var peak = corners.slice(0, 1, bands);
  const Var right = corners.slice(0, 2, bands);
  const Var bin =
      iota(b, floor_div(as_size(b, call.input(1).to_dim()), 2) + 1).cast(DType::Float64).unsqueeze(1);
  const Var one = low.number(1.0);
  const Var slope =
      where(bin < peak, (bin - left) / maximum(peak - left, one), (right - bin) / maximum(right - peak, one));
  return where(bin.call("equal", {peak}), one, maximum(slope, low.number(0.0)))
      .cast(call.dtype("output_datatype", DType::Float32));
}

}  // namespace

void add_signal_converters(Converters& table) {
  table["DFT"] = fourier_transform;
  table["STFT"] = short_time_transform;
  table["HannWindow"] = [](const NodeCall& call) { return cosine_window(call, {0.5, -0.5}); };
  table["HammingWindow"] = hamming_window;
  table["BlackmanWindow"] = [](const NodeCall& call) { return cosine_window(call, {0.42, -0.5, 0.08}); };
  table["MelWeightMatrix"] = mel_weight_matrix;
}

}  // namespace relay::compiler::onnx
