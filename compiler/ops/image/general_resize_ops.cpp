// image.resize, which resizes any axes by sizes or by scales. Where ONNX Runtime and ONNX's reference differ
// on Resize, it follows the former. The forms that TVM has are in resize_ops.cpp.

#include <algorithm>
#include <cmath>
#include <span>

#include "compiler/ops/common.h"
#include "compiler/ops/image/image.h"
#include "compiler/ops/optional_operands.h"
#include "compiler/ops/saturate.h"

namespace relay::compiler {
namespace {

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
  b.require((scale.number(0.0) < scale).to_dim(), "needs each scale to be positive");
  return {axis, b.to_size((scale.number(x.dim(axis)) * scale).cast(DType::Int64)), scale};
}

std::vector<ResizedAxis> sized_axes(Var x, const Axes& axes, const Attrs& attrs) {
  Builder& b = x.builder();
  const Shape sizes = attrs.dims("size");
  expect_rank(sizes, static_cast<int>(axes.size()), "sizes");
  for (const Dim& size : sizes) b.require(size >= 0, "cannot resize to a length of {}", size);
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) resized.push_back({static_cast<int>(axes[i]), sizes[i]});
  attrs.choice("aspect", {"stretch", "not_larger", "not_smaller"});
  const std::string& policy = attrs.text("aspect");
  if (policy == "stretch") return resized;

  const auto as_float = [&](const Dim& length) { return x.with(b.from_dim(length)).cast(DType::Float32); };
  Var scale;
  for (const ResizedAxis& entry : resized) {
    const Var ratio = as_float(entry.length) / as_float(max(x.dim(entry.axis), 1));
    scale = !scale ? ratio : policy == "not_larger" ? minimum(scale, ratio) : maximum(scale, ratio);
  }
  for (ResizedAxis& entry : resized) {
    entry.length = b.to_size((as_float(x.dim(entry.axis)) * scale + 0.5).cast(DType::Int64));
    entry.scale = scale;
  }
  return resized;
}

std::vector<ResizedAxis> scaled_axes(Var x, const Axes& axes, Var scales) {
  expect_float(scales.dtype(), "scales");
  x.builder().require(equal(scales.size(), axes.size()), "cannot apply {} scales to {} axes", scales.size(),
                      axes.size());
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    resized.push_back(scaled_axis(x, static_cast<int>(axes[i]), scales.reshape({axes.size()}).pick(0, i)));
  }
  return resized;
}

/// Integers are truncated after plain linear interpolation, and otherwise rounded. They saturate.
Var with_data_type(Var x, DType dtype, const ResizeOptions& options) {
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

Var resize_axes(Var x, std::vector<ResizedAxis> axes, const ResizeOptions& options) {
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
    return with_data_type(x.with(resize(x.builder(), x, axes, options)), x.dtype(), options);
  }
  // Axis 1 holds the channels, and resizing is quickest when they come last.
  for (ResizedAxis& entry : axes) --entry.axis;
  return with_data_type(x.with(resize(x.builder(), x.move_axis(1, -1), axes, options)), x.dtype(), options)
      .move_axis(-1, 1);
}

std::string chosen_text(const Attrs& attrs, std::string_view name,
                        std::initializer_list<std::string_view> choices) {
  attrs.choice(name, choices);
  return attrs.text(name);
}

Value general_resize(Builder& b, const Values& args, const Attrs& attrs) {
  const Var x(b, args[0]);
  const Var scales = optional_operand(b, args, 1);
  const Var region = optional_operand(b, args, 2);
  const ResizeOptions options{
      .method = chosen_text(attrs, "method", {"nearest", "linear", "cubic"}),
      .coordinates =
          chosen_text(attrs, "coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
                       "align_corners", "asymmetric", "tf_crop_and_resize"}),
      .rounding =
          chosen_text(attrs, "rounding_method",
                      {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "ceil_if_shrinking"}),
      .tie_slack = 1e-6,
      .rounds_ratio = true,
      .cubic_alpha = attrs.number("cubic_alpha"),
      .exclude_outside = attrs.flag("exclude_outside"),
      .antialias = attrs.flag("antialias"),
      .extrapolation = attrs.number("extrapolation_value")};
  if (attrs.has("size") == static_cast<bool>(scales)) fail("needs either a size or scales");
  if ((options.coordinates == "tf_crop_and_resize") != static_cast<bool>(region))
    fail("takes a region with \"tf_crop_and_resize\", and only then");

  const Axes axes =
      attrs.has("axes") ? normalize_axes(attrs.integers("axes"), x.rank()) : axis_range(0, x.rank());
  std::vector<ResizedAxis> resized = scales ? scaled_axes(x, axes, scales) : sized_axes(x, axes, attrs);
  if (region) {
    const Var bounds = region.reshape({2, axes.size()});
    for (size_t i = 0; i < axes.size(); ++i) {
      resized[i].crop_begin = bounds.pick(0, 0).pick(0, i);
      resized[i].crop_end = bounds.pick(0, 1).pick(0, i);
    }
  }
  return resize_axes(x, resized, options);
}

}  // namespace

void define_general_resize_ops(OpTable& ops) {
  ops.add("image.resize", 1, 3)
      .describes("data[, scales, region]",
                 "Resizes any `axes` as ONNX's Resize does, by a float vector of `scales` or to `size`.")
      .attr("axes", std::nullopt)
      .attr("size", std::nullopt)
      .attr("aspect", "stretch")
      .attr("method", "linear")
      .attr("coordinate_transformation_mode", "half_pixel")
      .attr("rounding_method", "round_prefer_floor")
      .attr("cubic_alpha", -0.75)
      .attr("exclude_outside", false)
      .attr("antialias", false)
      .attr("extrapolation_value", 0.0)
      .decomposes(general_resize);
}

}  // namespace relay::compiler
