// Resize and Upsample. Where ONNX Runtime and ONNX's reference differ, they follow the former.

#include <algorithm>
#include <cmath>
#include <span>

#include "compiler/onnx/converter.h"
#include "compiler/onnx/sizes.h"
#include "compiler/ops/image/image.h"
#include "compiler/ops/saturate.h"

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

/// Integers are truncated after plain linear interpolation, and otherwise rounded. They saturate.
Var with_type(Var x, DType dtype, const ResizeOptions& options) {
  if (!is_float(x.dtype()) || !is_integer(dtype)) return x.cast(dtype);
  const Var whole = x.call(options.method == "linear" && !options.antialias ? "trunc" : "round");
  return x.with(saturate(x.builder(), whole, dtype));
}

/// Scales that change no length leave the input as it is.
void drop_idle_scales(Var x, std::span<ResizedAxis> axes) {
  Dim is_idle = 1;
  for (const ResizedAxis& entry : axes) {
    const double scale = entry.scale ? known_number(x.with(*entry.scale)).value_or(1) : 1;
    if (scale < 1 || scale >= 2) return;
    is_idle = is_idle && equal(entry.length, x.dim(entry.axis));
  }
  if (is_idle == 0) return;
  for (ResizedAxis& entry : axes) {
    if (!entry.scale) continue;
    const Var scale = x.with(*entry.scale);
    entry.scale = where(x.with(x.builder().from_dim(is_idle)).cast(DType::Bool), scale.number(1.0), scale);
  }
}

Var resize_axes(Var x, std::vector<ResizedAxis> axes, ResizeOptions options) {
  options.rounds_ratio = true;
  if (options.antialias) {
    // The filter skips each axis that keeps its length, as PyTorch's does too.
    for (ResizedAxis& entry : axes) drop_idle_scales(x, {&entry, 1});
  } else {
    drop_idle_scales(x, axes);
  }
  std::erase_if(axes, [&](const ResizedAxis& entry) {
    return entry.length == x.dim(entry.axis) && !entry.scale && !entry.crop_begin;
  });
  if (axes.empty()) return x;
  if (std::ranges::any_of(axes, [](const ResizedAxis& entry) { return entry.axis < 2; })) {
    return with_type(x.with(resize(x.builder(), x, axes, options)), x.dtype(), options);
  }
  for (ResizedAxis& entry : axes) --entry.axis;
  return with_type(x.with(resize(x.builder(), x.move_axis(1, -1), axes, options)), x.dtype(), options)
      .move_axis(-1, 1);
}

/// Upsample, and Resize of opset 10.
Var early_resize(const NodeCall& call) {
  const Var x = call.input(0);
  const Var scales = call.optional(1) ? call.input(1) : float_vector(call.b, call.numbers("scales"));
  const bool is_nearest = call.choice("mode", {"nearest", "linear", "bilinear"}) == "nearest";
  return resize_axes(x, scaled_axes(x, axis_range(0, x.rank()), scales),
                     {.method = is_nearest ? "nearest" : "linear",
                      .coordinates = "asymmetric",
                      .rounding = "ceil_if_shrinking"});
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
      .tie_slack = 1e-6,
      .cubic_alpha = call.number("cubic_coeff_a", -0.75),
      .exclude_outside = call.flag("exclude_outside"),
      .antialias = call.flag("antialias"),
      .extrapolation = call.number("extrapolation_value", 0)};
  const Axes axes =
      call.has("axes") ? normalize_axes(call.integers("axes"), x.rank()) : axis_range(0, x.rank());
  const Var sizes = unless_empty(call.optional(3));
  const Var scales = call.optional(2);
  if (!sizes && !scales) fail("the node has neither scales nor sizes");
  std::vector<ResizedAxis> resized =
      sizes ? sized_axes(call, axes, as_sizes(call.b, list_entries(sizes))) : scaled_axes(x, axes, scales);
  if (options.coordinates == "tf_crop_and_resize") {
    const Var roi = call.input(1).reshape({2, axes.size()});
    for (size_t i = 0; i < axes.size(); ++i) {
      resized[i].crop_begin = roi.pick(0, 0).pick(0, i);
      resized[i].crop_end = roi.pick(0, 1).pick(0, i);
    }
  }
  return resize_axes(x, resized, options);
}

}  // namespace

void add_resize_converters(Converters& table) {
  table["Resize"] = resize_node;
  table["Upsample"] = early_resize;
}

}  // namespace relay::compiler::onnx
