#include "compiler/schedule/unit_grid.h"

#include <algorithm>

namespace relay::compiler {
namespace {

bool keeps_pixels(const ConvolutionKernel::Axis& axis) {
  return axis.window == 1 && axis.stride == 1 && axis.padding_before == Dim(0) && axis.output == axis.input;
}

}  // namespace

UnitGrid::UnitGrid(const Kernel& kernel, const ProductShape& shape) {
  std::vector<ConvolutionKernel::Axis> given = {{shape.rows, shape.rows, 0, 1, 1, 1}};
  Dim images = 1;
  if (const auto* matmul = std::get_if<MatMulKernel>(&kernel.body)) {
    source = StridedMatrix(matmul->left, matmul->row, matmul->depth);
  } else {
    const auto& convolution = std::get<ConvolutionKernel>(kernel.body);
    source.origin = shape.batch[0] * shape.channels;
    source.row_stride = convolution.input_channels;
    source.column_stride = 1;
    if (!std::ranges::all_of(convolution.axes, keeps_pixels)) {
      given = convolution.axes;
      images = convolution.batch;
      joined_taps = shape.joined_taps;
      given.back().window /= joined_taps;
    }
  }

  axes.resize(given.size());
  Dim pitch = 1;
  for (size_t i = given.size(); i-- > 0;) {
    const ConvolutionKernel::Axis& axis = given[i];
    const int64_t last_tap = (axis.window - 1) * axis.dilation;
    const int64_t overhang = last_tap / axis.stride;
    axes[i] = {axis, std::min(axis.stride, last_tap + 1), axis.output + overhang, pitch};
    phases *= axes[i].phases;
    has_margins |= overhang > 0;
    run_length = run_length + (axis.output - 1) * pitch;
    reach = reach + pitch * overhang;
    pitch = pitch * axes[i].extent;
  }
  if (has_margins) runs = images;
  run_pitch = has_margins ? pitch : shape.rows;
  if (!has_margins) run_length = shape.rows;
}

bool UnitGrid::is_plain() const { return joined_taps == 1 && axes.size() == 1 && keeps_pixels(axes[0]); }

}  // namespace relay::compiler
