#pragma once

// Resizing and sampling images.

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/builder.h"

namespace relay::compiler {

struct ResizedAxis {
  int axis;
  Dim length;
  /// A scalar that places the samples instead of the ratio of the lengths.
  std::optional<Value> scale = {};
  /// Scalars, for "tf_crop_and_resize". They default to 0 and 1.
  std::optional<Value> crop_begin = {};
  std::optional<Value> crop_end = {};
};

struct ResizeOptions {
  /// "nearest", "linear" or "cubic".
  std::string method = "linear";
  /// "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn", "align_corners",
  /// "asymmetric" or "tf_crop_and_resize".
  std::string coordinates = "half_pixel";
  /// "round" (halves away from zero), "round_prefer_floor", "round_prefer_ceil", "floor", "ceil" or
  /// "ceil_if_shrinking" (and otherwise "floor").
  std::string rounding = "round_prefer_floor";
  /// How far short of a whole number "floor" and "ceil" still count a coordinate as that number.
  double rounding_slack = 0;
  /// How far from a half "round_prefer_floor" and "round_prefer_ceil" still count a fraction as one.
  double tie_slack = 0;
  /// Whether an axis without a scale takes the float32 nearest to the ratio of its lengths as one.
  bool rounds_ratio = false;
  double cubic_alpha = -0.75;
  bool exclude_outside = false;
  bool antialias = false;
  double extrapolation = 0;
};

/// Resizes any axes; it is quickest when the last axis is not among them. "nearest" keeps the type; the other
/// methods give float32, or float64 for float64 and integers.
Value resize(Builder& b, Value x, const std::vector<ResizedAxis>& axes, const ResizeOptions& options);

/// Samples `x` (batch, spatial..., channels) at `grid` (batch, places..., coordinates), whose coordinates run
/// from -1 to 1 and name the last spatial axis first. `method` is "nearest", "linear" or "cubic"; `padding`
/// is "zeros", "border" or "reflection".
Value grid_sample(Builder& b, Value x, Value grid, const std::string& method, const std::string& padding,
                  bool align_corners);

struct RoiAlignOptions {
  Dim height;
  Dim width;
  double scale = 1;
  /// Samples per bin along each axis. If not positive, one per pixel.
  int64_t samples = 0;
  /// "avg", "max" (of the interpolated samples) or "max_tap" (of their weighted taps, as in ONNX).
  std::string mode = "avg";
  /// Shifts the boxes by half a pixel, and lets them be smaller than one.
  bool half_pixel = false;
};

/// `x` is (batch, height, width, channels), `boxes` are rows of (x1, y1, x2, y2), and `images` are the
/// integer batch indices of the boxes. The result is (boxes, height, width, channels).
Value roi_align(Builder& b, Value x, Value boxes, Value images, const RoiAlignOptions& options);

}  // namespace relay::compiler
