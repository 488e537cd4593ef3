// Sampling images at given places.

#include "compiler/ops/image/image.h"

#include "compiler/onnx/converter.h"
#include "compiler/onnx/sizes.h"

namespace relay::compiler::onnx {
namespace {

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
  const Shape size = as_sizes(call.b, list_entries(call.input(1)));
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
