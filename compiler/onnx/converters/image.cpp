#include "compiler/ops/relay/image.h"

#include <algorithm>
#include <cmath>

#include "compiler/onnx/converter.h"
#include "compiler/onnx/sizes.h"

namespace relay::compiler::onnx {
namespace {

/// Null for an input that is left out, or given as an empty tensor.
Var unless_empty(Var x) { return x && x.size() != 0 ? x : Var(); }

std::optional<double> known_number(Var scalar) {
  const auto known = scalar.builder().known_numbers(scalar);
  return known ? std::optional(known->front()) : std::nullopt;
}

ResizedAxis scaled_axis(Var x, int axis, Var scale) {
  Builder& b = x.builder();
  constexpr double kLargestFactor = 1 << 20;
  if (const auto factor = known_number(scale);
      factor && *factor >= 1 && *factor <= kLargestFactor && *factor == std::floor(*factor)) {
    return {axis, x.dim(axis) * static_cast<int64_t>(*factor)};
  }
  b.require((scale.number(0.0) < scale).to_dim(), "a scale must be positive");
  return {axis, b.to_size((scale.number(x.dim(axis)) * scale).cast(DType::Int64)), scale};
}

std::vector<ResizedAxis> sized_axes(const NodeCall& call, const Axes& axes, const Shape& sizes) {
  const Var x = call.input(0);
  expect_rank(sizes, static_cast<int>(axes.size()), "sizes");
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) resized.push_back({static_cast<int>(axes[i]), sizes[i]});
  const std::string_view policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch") return resized;

  const auto real = [&](const Dim& length) { return call.var(call.b.from_dim(length)).cast(DType::Float32); };
  Var scale;
  for (const ResizedAxis& entry : resized) {
    const Var ratio = real(entry.length) / real(max(x.dim(entry.axis), 1));
    scale = !scale ? ratio : policy == "not_larger" ? minimum(scale, ratio) : maximum(scale, ratio);
  }
  for (ResizedAxis& entry : resized) {
    entry.length = call.b.to_size((real(x.dim(entry.axis)) * scale + 0.5).cast(DType::Int64));
    entry.scale = scale;
  }
  return resized;
}

std::vector<ResizedAxis> scaled_axes(Var x, const Axes& axes, Var scales) {
  expect_float(scales.dtype(), "scales");
  x.builder().require(equal(scales.size(), axes.size()), "{} scales are given for {} axes", scales.size(),
                      axes.size());
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    resized.push_back(scaled_axis(x, static_cast<int>(axes[i]), scales.reshape({axes.size()}).pick(0, i)));
  }
  return resized;
}

/// Interpolated integers round and saturate.
Var with_type(Var x, DType dtype) {
  if (!is_float(x.dtype()) || !is_integer(dtype)) return x.cast(dtype);
  return saturating_cast(x.call("onnx.round"), dtype);
}

Var resize_axes(Var x, std::vector<ResizedAxis> axes, const ResizeOptions& options) {
  std::erase_if(axes, [&](const ResizedAxis& entry) {
    return entry.length == x.dim(entry.axis) && !entry.scale && !entry.crop_begin;
  });
  if (axes.empty()) return x;
  if (std::ranges::any_of(axes, [](const ResizedAxis& entry) { return entry.axis < 2; })) {
    return with_type(x.with(resize(x.builder(), x, axes, options)), x.dtype());
  }
  for (ResizedAxis& entry : axes) --entry.axis;
  return with_type(x.with(resize(x.builder(), x.move_axis(1, -1), axes, options)), x.dtype())
      .move_axis(-1, 1);
}

/// Upsample, and Resize of opset 10. The nearest element is the one before when enlarging, else the one
/// after.
Var early_resize(const NodeCall& call) {
  const Var x = call.input(0);
  const Var scales = call.optional(1) ? call.input(1) : float_vector(call.b, call.numbers("scales"));
  const bool is_nearest = call.choice("mode", {"nearest", "linear", "bilinear"}) == "nearest";
  ResizeOptions options{
      .method = is_nearest ? "nearest" : "linear", .coordinates = "asymmetric", .rounding = "floor"};
  std::vector<ResizedAxis> enlarged;
  std::vector<ResizedAxis> shrunk;
  for (const ResizedAxis& entry : scaled_axes(x, axis_range(0, x.rank()), scales)) {
    const bool shrinks = is_nearest && entry.scale && known_number(call.var(*entry.scale)).value_or(1) < 1;
    if (is_nearest && !shrinks)
      call.b.require(entry.length >= x.dim(entry.axis), "shrinking needs constant scales before opset 11");
    (shrinks ? shrunk : enlarged).push_back(entry);
  }
  const Var grown = resize_axes(x, enlarged, options);
  options.rounding = "ceil";
  return resize_axes(grown, shrunk, options);
}

Var resize_node(const NodeCall& call) {
  if (call.opset < 11) return early_resize(call);
  const Var x = call.input(0);
  const ResizeOptions options{
      .method = std::string(call.choice("mode", {"nearest", "linear", "cubic"})),
      .coordinates = std::string(
          call.choice("coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
                       "align_corners", "asymmetric", "tf_crop_and_resize"})),
      .rounding = std::string(
          call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      .cubic_alpha = call.number("cubic_coeff_a", -0.75),
      .exclude_outside = call.flag("exclude_outside"),
      .antialias = call.flag("antialias"),
      .extrapolation = call.number("extrapolation_value", 0)};
  const Axes axes =
      call.has("axes") ? normalize_axes(call.integers("axes"), x.rank()) : axis_range(0, x.rank());
  const Var sizes = unless_empty(call.optional(3));
  std::vector<ResizedAxis> resized =
      sizes ? sized_axes(call, axes, as_sizes(call.b, sizes.to_dims())) : scaled_axes(x, axes, call.input(2));
  if (options.coordinates == "tf_crop_and_resize") {
    const Var roi = call.input(1).reshape({2, axes.size()});
    for (size_t i = 0; i < axes.size(); ++i) {
      resized[i].crop_begin = roi.pick(0, 0).pick(0, i);
      resized[i].crop_end = roi.pick(0, 1).pick(0, i);
    }
  }
  return resize_axes(x, resized, options);
}

Var grid_sample_node(const NodeCall& call) {
  const Var x = call.input(0);
  std::string method(call.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"}));
  if (method.starts_with("bi")) method.erase(0, 2);
  const std::string padding(call.choice("padding_mode", {"zeros", "border", "reflection"}));
  const Value samples = grid_sample(call.b, x.move_axis(1, -1), call.input(1, x.rank()), method, padding,
                                    call.flag("align_corners"));
  return call.var(samples).cast(x.dtype()).move_axis(-1, 1);
}

Var affine_grid(const NodeCall& call) {
  const Var theta = call.input(0, 3).widened();
  const Shape size = as_sizes(call.b, call.input(1).to_dims());
  const int count = static_cast<int>(size.size()) - 2;
  if (count != 2 && count != 3) fail_shapes("the size must have 4 or 5 entries, but is {}", to_string(size));
  const Var matrices = theta.reshape(joined({size[0]}, Shape(count, 1), {count, count + 1}));
  Var grid = matrices.pick(-1, count);
  for (int axis = 0; axis < count; ++axis) {
    const Dim length = size[2 + axis];
    const Var doubled = iota(call.b, length).cast(theta.dtype()) * 2.0;
    const Var places = call.flag("align_corners") ? doubled / theta.number(max(length - 1, 1))
                                                  : (doubled + 1.0) / theta.number(length);
    grid = grid + (places + -1.0).along(1 + axis, count + 2) * matrices.pick(-1, count - 1 - axis);
  }
  return grid.cast(call.input(0).dtype());
}

Var roi_align_node(const NodeCall& call) {
  const RoiAlignOptions options{
      .height = call.positive("output_height", 1),
      .width = call.positive("output_width", 1),
      .scale = call.number("spatial_scale", 1),
      .samples = call.integer("sampling_ratio", 0),
      .mode = call.choice("mode", {"avg", "max"}) == "avg" ? "avg" : "max_tap",
      .half_pixel = call.opset >= 16 && call.choice("coordinate_transformation_mode",
                                                    {"half_pixel", "output_half_pixel"}) == "half_pixel"};
  return call.var(roi_align(call.b, call.input(0, 4).move_axis(1, -1), call.input(1), call.input(2), options))
      .move_axis(-1, 1);
}

}  // namespace

void add_image_converters(Converters& table) {
  table["Resize"] = resize_node;
  table["Upsample"] = early_resize;
  table["GridSample"] = grid_sample_node;
  table["AffineGrid"] = affine_grid;
  table["RoiAlign"] = roi_align_node;
  table["MaxRoiPool"] = [](const NodeCall& call) {
    return call.input(0).call(
        "vision.roi_pool", {call.input(1)},
        {{"pooled_size", call.integers("pooled_shape")}, {"spatial_scale", call.number("spatial_scale", 1)}});
  };
}

}  // namespace relay::compiler::onnx
