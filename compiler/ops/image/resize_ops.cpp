// Resizing, one axis at a time: small tables say where each result lies in the input and what it mixes.

#include <cmath>

#include "compiler/ops/common.h"
#include "compiler/ops/image/image.h"
#include "compiler/ops/image/sampling.h"

namespace relay::compiler {
namespace {

/// Up to this many taps are written out, rather than looped over.
constexpr int64_t kMaxUnrolledTaps = 4;

enum class Coordinates : uint8_t {
  HalfPixel,
  Symmetric,
  PyTorch,
  TensorFlow,
  AlignCorners,
  Asymmetric,
  Crop
};

Expr real(const Expr& x) { return cast(DType::Float32, x); }

Expr wide_real(const Expr& x) { return cast(DType::Float64, x); }

/// Rounds only once, so that a coordinate which lies on an element, or halfway between two, stays there.
Expr times_ratio(const Expr& value, const Expr& numerator, const Expr& denominator) {
  return real(wide_real(value) * wide_real(numerator) / wide_real(denominator));
}

/// Where each result lies in the input. The inputs are the crop's begin and end, then any scale. A sum of
/// products is taken in float64, so that the result does not depend on whether the CPU fuses the two.
Tensor source_coordinates(TensorCall& call) {
  const auto mode = static_cast<Coordinates>(call.attrs.choice(
      "mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
               "align_corners", "asymmetric", "tf_crop_and_resize"}));
  const std::vector<Tensor> inputs = call.inputs;
  for (const Tensor& input : inputs) expect_rank(input.shape, 0, "a scale or a bound");
  const Dim from = call.attrs.dim("from");
  const Dim to = call.attrs.dim("to");
  const bool rounds_ratio = call.attrs.flag("rounds_ratio");
  call.require(to >= 0, "cannot resize to a length of {}", to);
  return {DType::Float32, {to}, [=](const Indices& at) -> Expr {
            const bool scaled = inputs.size() > 2 || rounds_ratio;
            const Expr scale = inputs.size() > 2 ? real(inputs[2]()) : real(to) / real(from);
            const Expr x = real(at[0]);
            const auto shrink = [&](const Expr& value) {
              return scaled ? value / scale : times_ratio(value, from, to);
            };
            const Expr centered = shrink(x + 0.5) - 0.5;
            switch (mode) {
              case Coordinates::HalfPixel: return centered;
              case Coordinates::Symmetric:
                if (inputs.size() <= 2) return centered;
                return real(wide_real(centered) + (wide_real(from) - wide_real(to) / wide_real(scale)) * 0.5);
              case Coordinates::PyTorch: return select(to > 1, centered, real(0));
              case Coordinates::TensorFlow:
                return scaled ? select(scale == 1.0, x, shrink(x + 0.5)) : shrink(x + 0.5);
              case Coordinates::AlignCorners: return times_ratio(x, from - 1, max(to - 1, 1));
              case Coordinates::Asymmetric: return shrink(x);
              case Coordinates::Crop: break;
            }
            const Expr begin = wide_real(inputs[0]());
            const Expr share = select(to > 1, wide_real(x) / wide_real(to - 1), 0.5);
            return real((begin + share * (wide_real(inputs[1]()) - begin)) * wide_real(from - 1));
          }};
}

Value nearest_indices(Builder& b, Value coordinates, const Dim& is_shrinking, const ResizeOptions& options) {
  const auto rounded = [&](const char* op, double shift) {
    return to_int32(b, b.call(op, {with_number(b, "add", coordinates, shift)}));
  };
  const auto up_if_fraction = [&](const char* comparison, double limit) {
    const Value fraction = b.call("subtract", {coordinates, b.call("floor", {coordinates})});
    return b.call("add", {rounded("floor", 0), to_int32(b, with_number(b, comparison, fraction, limit))});
  };
  if (options.rounding == "round") return rounded("round", 0);
  if (options.rounding == "round_prefer_floor") return up_if_fraction("greater", 0.5 + options.tie_slack);
  if (options.rounding == "round_prefer_ceil")
    return up_if_fraction("greater_equal", 0.5 - options.tie_slack);
  if (options.rounding == "floor") return rounded("floor", options.rounding_slack);
  if (options.rounding == "ceil") return rounded("ceil", -options.rounding_slack);
  if (options.rounding != "ceil_if_shrinking") fail("has no rounding method \"{}\"", options.rounding);
  const Value goes_up = core::cast(b, b.from_dim(is_shrinking), DType::Bool);
  return b.call("where", {goes_up, rounded("ceil", 0), rounded("floor", 0)});
}

/// The weights (results, 2 * reach) of the elements around each coordinate. The second input scales
/// distances, and has the result's type.
Tensor tap_weights(TensorCall& call) {
  const Tensor coordinates = call.inputs[0];
  const Tensor sharpness = call.inputs[1];
  expect_rank(coordinates.shape, 1, "coordinates");
  expect_rank(sharpness.shape, 0, "a scale");
  expect_float(sharpness.dtype, "a scale");
  const DType dtype = widened(sharpness.dtype);
  const Dim reach = call.attrs.dim("reach");
  const Dim length = call.attrs.dim("length");
  const bool cubic = call.attrs.choice("method", {"linear", "cubic"}) == 1;
  const double alpha = call.attrs.number("alpha");
  const bool exclude_outside = call.attrs.flag("exclude_outside");
  call.require(reach > 0, "cannot resize by this scale");
  return {dtype, {coordinates.shape[0], reach * 2}, [=](const Indices& at) {
            const Expr coordinate = cast(dtype, coordinates(at[0]));
            const Expr offset = at[1] - reach + 1;
            const Expr distance =
                (coordinate - floor(coordinate) - cast(dtype, offset)) * cast(dtype, sharpness());
            const Expr weight = cubic ? cubic_weight(distance, alpha) : max(1.0 - abs(distance), 0);
            return exclude_outside ? select(within(to_int64(floor(coordinate)) + offset, length), weight, 0.0)
                                   : weight;
          }};
}

/// Along `axis`, result i mixes the elements from first[i] on by weights[i, :]. The edges repeat.
Tensor mix_taps(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor first = call.inputs[1];
  const Tensor weights = call.inputs[2];
  const int axis = normalize_axis(call.attrs.integer("axis"), x.rank());
  expect_float(x.dtype, "data");
  expect_rank(weights.shape, 2, "weights");
  call.require(same_shape(first.shape, Shape{weights.shape[0]}) && weights.shape[1] > 0,
               "needs weights for each of {} results", first.shape);
  call.require(x.shape[axis] > 0 || equal(weights.shape[0], 0), "cannot resize an empty axis");
  return {x.dtype, with_length(x.shape, axis, weights.shape[0]), [=](const Indices& at) {
            const auto term = [&](const Expr& tap) {
              const Expr position = clamp(to_int64(first(at[axis])) + tap, 0, x.shape[axis] - 1);
              return x.at(with_index(at, axis, position)) * cast(x.dtype, weights(at[axis], tap));
            };
            const auto taps = weights.shape[1].constant();
            if (!taps || *taps > kMaxUnrolledTaps) return reduce(Reduction::Sum, weights.shape[1], term);
            Expr sum = term(0);
            for (int64_t tap = 1; tap < *taps; ++tap) sum = sum + term(tap);
            return sum;
          }};
}

/// Repeats each element along `axis`. Unlike `repeat` it has no reshape, so transposes on both sides fuse
/// with it.
Tensor enlarge_axis(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const int axis = normalize_axis(call.attrs.integer("axis"), x.rank());
  const int64_t factor = positive(call.attrs, "factor");
  expect_between(Shape{factor}, 1, kMaxWindow, "a factor");
  return {x.dtype, with_length(x.shape, axis, x.shape[axis] * factor),
          [=](const Indices& at) { return x.at(with_index(at, axis, floor_div(at[axis], factor))); }};
}

Value real_of(Builder& b, const Dim& dim) { return core::cast(b, b.from_dim(dim), DType::Float32); }

Value interpolate_axis(Builder& b, Value x, const ResizedAxis& resized, Value coordinates,
                       const ResizeOptions& options) {
  const Dim length = b.shape(x)[resized.axis];
  const int radius = options.method == "cubic" ? 2 : 1;
  Dim reach = radius;
  Value sharpness = b.scalar(DType::Float32, 1);
  if (options.antialias) {
    const Value scale =
        resized.scale ? as_scalar(b, *resized.scale, DType::Float32)
                      : b.call("divide", {real_of(b, max(resized.length, 1)), real_of(b, max(length, 1))});
    sharpness = b.call("minimum", {scale, sharpness});
    const Value extent = b.call("ceil", {b.call("divide", {b.scalar(DType::Float32, radius), sharpness})});
    reach = b.to_dim(core::cast(b, extent, DType::Int32));
  }
  Value weights = b.call("prim.tap_weights", {coordinates, core::cast(b, sharpness, b.dtype(x))},
                         {{"reach", reach},
                          {"length", length},
                          {"method", options.method},
                          {"alpha", options.cubic_alpha},
                          {"exclude_outside", options.exclude_outside}});
  if (options.antialias || options.exclude_outside)
    weights = b.call("divide", {weights, core::reduce(b, weights, "sum", {1}, true)});
  const Value first = b.call("subtract", {b.call("floor", {coordinates}), real_of(b, reach - 1)});
  return b.call("prim.mix_taps", {x, core::cast(b, first, DType::Int32), weights}, {{"axis", resized.axis}});
}

/// The k for which `to` is k times `from`, whatever their symbols are.
std::optional<int64_t> whole_factor(const Dim& from, const Dim& to) {
  const int64_t factor = estimate(to) / std::max<int64_t>(estimate(from), 1);
  return factor > 0 && to == from * factor ? std::optional(factor) : std::nullopt;
}

/// Whether enlarging by a whole factor only repeats each element.
bool repeats_elements(const ResizeOptions& options) {
  if (options.method != "nearest") return false;
  if (options.coordinates == "asymmetric" || options.coordinates == "tf_half_pixel_for_nn")
    return options.rounding == "floor" || options.rounding == "ceil_if_shrinking";
  return options.coordinates.find("half_pixel") != std::string::npos && options.rounding.starts_with("round");
}

/// Removes float64's rounding errors, which differ between CPUs, from an interpolation of integers. Otherwise
/// they would decide on which side of a whole number, or of a half, a result that lies on it falls.
Value without_rounding_errors(Builder& b, Value x) {
  constexpr double kSteps = 1 << 20;
  return with_number(b, "multiply", b.call("onnx.round", {with_number(b, "multiply", x, kSteps)}),
                     1 / kSteps);
}

ResizeOptions relay_options(std::string method, std::string coordinates, std::string rounding) {
  if (method == "nearest_neighbor") method = "nearest";
  if (method == "bilinear" || method == "trilinear") method = "linear";
  if (method == "bicubic") method = "cubic";
  if (rounding.empty()) rounding = coordinates == "align_corners" ? "round" : "floor";
  return {.method = method,
          .coordinates = coordinates,
          .rounding = rounding,
          .rounding_slack = 1e-5,
          .cubic_alpha = -0.5};
}

Value relay_resize(Builder& b, Value data, const Shape& lengths, std::optional<Value> roi, const Attrs& attrs,
                   int count) {
  expect_rank(lengths, count, "a size");
  ResizeOptions options = relay_options(attrs.text("method"), attrs.text("coordinate_transformation_mode"),
                                        attrs.text("rounding_method"));
  options.cubic_alpha = attrs.number("cubic_alpha");
  options.exclude_outside = options.method == "cubic" && attrs.flag("cubic_exclude");
  options.extrapolation = attrs.number("extrapolation_value");
  const auto bound = [&](int i) -> std::optional<Value> {
    if (options.coordinates != "tf_crop_and_resize") return std::nullopt;
    if (roi) return core::take(b, flatten(b, *roi), b.integer(DType::Int64, i), 0, "check");
    const std::vector<double> bounds = attrs.numbers("roi");
    if (std::ssize(bounds) != int64_t{2} * count) fail("needs {} numbers in roi", 2 * count);
    return b.scalar(DType::Float32, bounds[i]);
  };

  Value x = change_layout(b, data, attrs.text("layout"), channels_last(count));
  std::vector<ResizedAxis> axes;
  for (int i = 0; i < count; ++i) {
    // TVM's resize2d disregards the rounding method in this one case.
    const auto factor = whole_factor(b.shape(x)[i + 1], lengths[i]);
    if (count == 2 && factor && options.method == "nearest" && options.coordinates == "asymmetric") {
      x = b.call("prim.enlarge", {x}, {{"factor", *factor}, {"axis", i + 1}});
    } else {
      axes.push_back(
          {.axis = i + 1, .length = lengths[i], .crop_begin = bound(i), .crop_end = bound(count + i)});
    }
  }
  x = core::cast(b, resize(b, x, axes, options), attrs.dtype("out_dtype", b.dtype(data)));
  return change_layout(b, x, channels_last(count), attrs.text("layout"));
}

/// The scales are the arguments after the first, or else attributes.
Value upsample(Builder& b, const Values& args, const Attrs& attrs, int count) {
  const Value x = change_layout(b, args[0], attrs.text("layout"), channels_last(count));
  std::vector<ResizedAxis> axes;
  for (int i = 0; i < count; ++i) {
    constexpr const char* kNames[] = {"scale_d", "scale_h", "scale_w"};
    const Value scale = args.size() > 1 ? as_scalar(b, args[i + 1], DType::Float64)
                                        : b.scalar(DType::Float64, attrs.number(kNames[3 - count + i]));
    const Dim& length = b.shape(x)[i + 1];
    const double known = b.known_numbers(scale).value_or(std::vector{0.5})[0];
    if (known == std::floor(known) && std::abs(known) < 0x1p31) {
      axes.push_back({i + 1, length * static_cast<int64_t>(known)});
    } else {
      const Value exact = b.call("multiply", {core::cast(b, b.from_dim(length), DType::Float64), scale});
      axes.push_back({i + 1, b.to_dim(core::cast(b, b.call("round", {exact}), DType::Int64))});
    }
  }
  std::string coordinates = count == 3 ? attrs.text("coordinate_transformation_mode") : "asymmetric";
  if (count == 2 && attrs.flag("align_corners")) coordinates = "align_corners";
  const Value result = resize(b, x, axes, relay_options(attrs.text("method"), coordinates, ""));
  return change_layout(b, core::cast(b, result, b.dtype(x)), channels_last(count), attrs.text("layout"));
}

Op& with_resize_attrs(Op& op, int count) {
  return op.attr("size", std::nullopt)
      .attr("roi", std::nullopt)
      .attr("layout", channels_first(count))
      .attr("method", "linear")
      .attr("coordinate_transformation_mode", "half_pixel")
      .attr("rounding_method", "round")
      .attr("cubic_alpha", -0.5)
      .attr("cubic_exclude", 0)
      .attr("extrapolation_value", 0.0)
      .attr("out_dtype", "");
}

Op& define_upsampling(Op& op, int count) {
  return op.attr("scale_h", std::nullopt)
      .attr("scale_w", std::nullopt)
      .attr("layout", channels_first(count))
      .attr("method", "nearest_neighbor")
      .decomposes([count](Builder& b, const Values& args, const Attrs& attrs) {
        return upsample(b, args, attrs, count);
      });
}

}  // namespace

Value resize(Builder& b, Value x, const std::vector<ResizedAxis>& axes, const ResizeOptions& options) {
  const bool nearest = options.method == "nearest";
  const bool crops = options.coordinates == "tf_crop_and_resize";
  const bool mixes_integers = !nearest && !is_float(b.dtype(x));
  if (!nearest) x = mixes_integers ? core::cast(b, x, DType::Float64) : widen(b, x);
  std::optional<Value> outside;
  for (const ResizedAxis& resized : axes) {
    const Dim length = b.shape(x)[resized.axis];
    b.require(resized.length >= 0 && (length > 0 || equal(resized.length, 0)),
              "cannot resize a length of {} to {}", length, resized.length);
    auto factor = whole_factor(length, resized.length);
    if (factor && resized.scale &&
        b.known_numbers(*resized.scale) != std::vector{static_cast<double>(*factor)})
      factor.reset();
    if (factor == 1 && !crops && options.coordinates != "tf_half_pixel_for_nn") continue;
    if (factor && repeats_elements(options)) {
      x = b.call("prim.enlarge", {x}, {{"factor", *factor}, {"axis", resized.axis}});
      continue;
    }

    Values placement{resized.crop_begin.value_or(b.scalar(DType::Float32, 0)),
                     resized.crop_end.value_or(b.scalar(DType::Float32, 1))};
    if (resized.scale) placement.push_back(*resized.scale);
    for (Value& number : placement) number = as_scalar(b, number, DType::Float32);
    const Value coordinates = b.call("prim.source_coordinates", placement,
                                     {{"mode", options.coordinates},
                                      {"from", length},
                                      {"to", resized.length},
                                      {"rounds_ratio", options.rounds_ratio}});
    x = nearest ? core::take(b, x, nearest_indices(b, coordinates, resized.length < length, options),
                             resized.axis, "clip")
                : interpolate_axis(b, x, resized, coordinates, options);
    if (!crops) continue;
    const Value beyond = b.call("logical_or", {with_number(b, "less", coordinates, 0),
                                               b.call("greater", {coordinates, real_of(b, length - 1)})});
    const Value spread = along_axis(b, beyond, b.shape(x), resized.axis);
    outside = outside ? b.call("logical_or", {*outside, spread}) : spread;
  }
  if (mixes_integers) x = without_rounding_errors(b, x);
  return outside ? b.call("where", {*outside, b.scalar(b.dtype(x), options.extrapolation), x}) : x;
}

void define_resize_ops(OpTable& ops) {
  ops.add("prim.source_coordinates", 2, 3)
      .describes("crop_begin, crop_end[, scale]",
                 "Gives the place, in an axis of length `from`, of each element of that axis resized to the "
                 "length `to`.")
      .attr("mode")
      .attr("from")
      .attr("to")
      .attr("rounds_ratio", false)
      .computes(source_coordinates);
  ops.add("prim.tap_weights", 2)
      .describes(
          "coordinates, scale",
          "Gives the \"linear\" or \"cubic\" weights of the 2 * `reach` elements around each coordinate.")
      .attr("reach")
      .attr("length")
      .attr("method")
      .attr("alpha")
      .attr("exclude_outside")
      .computes(tap_weights);
  ops.add("prim.enlarge", 1)
      .describes("data", "Repeats each element `factor` times along `axis`.")
      .attr("axis")
      .attr("factor")
      .computes(enlarge_axis);
  ops.add("prim.mix_taps", 3)
      .describes("data, first, weights",
                 "Makes element i along `axis` from the elements that start at `first[i]`, weighted by row i "
                 "of `weights`.")
      .attr("axis")
      .computes(mix_taps);

  for (int count = 1; count <= 3; ++count) {
    with_resize_attrs(ops.add("image.resize" + std::to_string(count) + "d", 1), count)
        .describes("data",
                   "Resizes the spatial axes to `size`, by the method \"nearest_neighbor\", \"linear\" or "
                   "\"cubic\".")
        .warns(
            "The defaults are not those of ONNX, which has nearest neighbours, halves rounded down and a "
            "`cubic_alpha` of -0.75.")
        .decomposes([count](Builder& b, const Values& args, const Attrs& attrs) {
          return relay_resize(b, args[0], attrs.dims("size"), std::nullopt, attrs, count);
        });
  }
  with_resize_attrs(ops.add("dyn.image.resize2d", 3), 2)
      .describes("data, size, roi", "As `image.resize2d`, with the size and the region in vectors.")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return relay_resize(b, args[0], b.to_dims(core::cast(b, args[1], DType::Int64)), args[2], attrs, 2);
      });
  for (const bool dynamic : {false, true}) {
    const std::string name = dynamic ? "dyn.nn.upsampling" : "nn.upsampling";
    define_upsampling(ops.add(name, dynamic ? 3 : 1), 2)
        .describes(dynamic ? "data, scale_h, scale_w" : "data",
                   "Enlarges the height and the width by `scale_h` and `scale_w`, which must be given, by "
                   "the method \"nearest_neighbor\", \"bilinear\" or \"bicubic\".")
        .warns(
            "Without `align_corners`, element i is read at i / scale. There is no shift by half a pixel, as "
            "there is in `image.resize2d`.")
        .attr("align_corners", false);
    define_upsampling(ops.add(name + "3d", dynamic ? 4 : 1), 3)
        .describes(dynamic ? "data, scale_d, scale_h, scale_w" : "data",
                   "Enlarges the depth, the height and the width by `scale_d`, `scale_h` and `scale_w`, "
                   "which must be given, by the method \"nearest_neighbor\" or \"trilinear\".")
        .attr("scale_d", std::nullopt)
        .attr("coordinate_transformation_mode", "half_pixel");
  }
}

}  // namespace relay::compiler
