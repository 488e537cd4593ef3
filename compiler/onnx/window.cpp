#include "compiler/onnx/window.h"

#include <climits>

namespace relay::compiler::onnx {
namespace {

std::vector<int64_t> bounded(const NodeCall& call, std::string_view name, size_t count, int64_t least) {
  std::vector<int64_t> values = call.integers(name, count, least);
  for (const int64_t value : values) {
    if (value < least || value > INT32_MAX) fail("the attribute '{}' cannot hold {}", name, value);
  }
  return values;
}

}  // namespace

Shape spatial_shape(Var x) {
  if (x.rank() < 3)
    fail_shapes("expected batch, channel and spatial axes, but the shape is {}", to_string(x.shape()));
  return part(x.shape(), 2);
}

Shape kernel_of(const NodeCall& call, Var weights) {
  Shape kernel = spatial_shape(weights);
  const Shape declared = call.has("kernel_shape") ? to_shape(call.integers("kernel_shape")) : Shape();
  if (!declared.empty()) {
    call.b.require(same_shape(declared, kernel), "'kernel_shape' is {}, but the weights have the shape {}",
                   declared, weights.shape());
  }
  return kernel;
}

core::Window explicit_window(const NodeCall& call, size_t axes) {
  const Shape pads = to_shape(bounded(call, "pads", 2 * axes, 0));
  return {bounded(call, "strides", axes, 1), bounded(call, "dilations", axes, 1), part(pads, 0, axes),
          part(pads, axes)};
}

Dim span_of(const core::Window& window, const Shape& kernel, size_t axis) {
  return (kernel[axis] - 1) * window.dilations[axis] + 1;
}

core::Window window_over(const NodeCall& call, const Shape& input, const Shape& kernel) {
  if (kernel.size() != input.size())
    fail_shapes("cannot slide a window of {} over {}", to_string(kernel), to_string(input));
  core::Window window = explicit_window(call, input.size());
  const std::string_view mode = call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (mode == "NOTSET") return window;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t stride = window.strides[axis];
    const Dim covered = (ceil_div(input[axis], stride) - 1) * stride + span_of(window, kernel, axis);
    const Dim total = mode == "VALID" ? 0 : max(covered - input[axis], 0);
    window.before[axis] = mode == "SAME_LOWER" ? ceil_div(total, 2) : floor_div(total, 2);
    window.after[axis] = total - window.before[axis];
  }
  return window;
}

}  // namespace relay::compiler::onnx
