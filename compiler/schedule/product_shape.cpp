#include "compiler/schedule/product_shape.h"

#include <algorithm>

#include "runtime/error.h"

namespace relay::compiler {
namespace {

/// Any stride describes an axis of one element, and 1 opens the most paths.
Dim stride_along(const Dim& offset, const Dim& symbol) {
  if (symbol.extent() == Dim(1)) return 1;
  const std::optional<Dim> stride = stride_of(offset, symbol);
  ensure(stride.has_value(), "a matrix operand is not affine");
  return *stride;
}

/// A model that divides a size by many strides is given long inputs. So if `length` is a fraction of one
/// symbol, that symbol gets the value in `size` at which the length is as large as any other unknown one.
Dim with_typical_length(const Dim& size, const Dim& length) {
  if (length.is_symbol() || length.symbols().size() != 1) return size;
  const Dim symbol = Dim::from_atom(length.symbols()[0]);
  const auto length_at = [&](int64_t value) { return substitute(length, symbol, value).constant_term(); };
  constexpr int64_t kLong = int64_t{1} << 30;
  const int64_t fraction = length_at(kLong);
  if (fraction < kLong >> 16 || fraction > kLong * 2 / 3) return size;
  const int64_t stride = (kLong + fraction / 2) / fraction;
  const int64_t wanted = estimate(symbol);
  // Windows also take a little off the ends.
  const int64_t shortfall = std::clamp(wanted - length_at(wanted * stride), int64_t{0}, wanted);
  return substitute(size, symbol, (wanted + shortfall) * stride);
}

}  // namespace

StridedMatrix::StridedMatrix(const MatrixOperand& operand, const Dim& row, const Dim& column)
    : buffer(operand.buffer),
      origin(substitute(substitute(operand.offset, row, 0), column, 0)),
      row_stride(stride_along(substitute(operand.offset, column, 0), row)),
      column_stride(stride_along(substitute(operand.offset, row, 0), column)) {}

ProductShape::ProductShape(const Kernel& kernel) {
  if (const auto* matmul = std::get_if<MatMulKernel>(&kernel.body)) {
    batch = matmul->batch;
    rows = matmul->row.extent();
    columns = matmul->column.extent();
    channels = matmul->depth.extent();
    right = StridedMatrix(matmul->right, matmul->depth, matmul->column);
    accumulator = matmul->accumulator;
  } else {
    const auto& convolution = std::get<ConvolutionKernel>(kernel.body);
    batch = {Dim::index(convolution.groups, "group")};
    rows = convolution.pixel.extent();
    columns = floor_div(convolution.channel.extent(), convolution.groups);
    for (const ConvolutionKernel::Axis& axis : convolution.axes) taps *= axis.window;
    channels = convolution.input_channels / convolution.groups;
    right.buffer = 1;
    right.row_stride = 1;
    right.column_stride = channels * taps;
    right.origin = batch[0] * columns * right.column_stride;
    accumulator = convolution.accumulator;
  }
}

ProductShape::ProductShape(const Kernel& kernel, const ProductSchedule& schedule) : ProductShape(kernel) {
  step_depth = schedule.tile.micro_kernel.step_depth;
  if (schedule.packing) group_steps = int(divide_up(schedule.packing->encoding.group_depth, step_depth));
  if (schedule.joins_taps) {
    joined_taps = std::get<ConvolutionKernel>(kernel.body).axes.back().window;
    taps /= joined_taps;
    channels = channels * joined_taps;
  }
  if (const auto& unit = schedule.tile.micro_kernel.unit) group_steps = std::max(group_steps, unit->steps);
}

std::vector<Dim> ProductShape::right_batch() const {
  std::vector<Dim> symbols;
  for (const Dim& symbol : batch) {
    if (depends_on(right.origin, symbol)) symbols.push_back(symbol);
  }
  return symbols;
}

int64_t typical(const Dim& size, const Kernel& kernel) {
  if (size.is_constant()) return std::max<int64_t>(size.constant_term(), 1);
  const auto* convolution = std::get_if<ConvolutionKernel>(&kernel.body);
  const bool open_batch = convolution != nullptr && convolution->batch.is_symbol();
  Dim likely = open_batch ? substitute(size, convolution->batch, 1) : size;
  for (const Dim& length : kernel.outputs()[0].shape) likely = with_typical_length(likely, length);
  return std::max<int64_t>(estimate(likely), 1);
}

Shape extents_of(std::span<const Dim> symbols) {
  Shape extents;
  for (const Dim& symbol : symbols) extents.push_back(symbol.extent());
  return extents;
}

bool is_depthwise(const Kernel& kernel, const Target& target) {
  const auto* convolution = std::get_if<ConvolutionKernel>(&kernel.body);
  if (!convolution || convolution->groups == 1) return false;
  const int64_t inputs = convolution->input_channels / convolution->groups;
  const int64_t outputs = *convolution->channel.extent().constant() / convolution->groups;
  if (inputs == 1) return outputs < target.lanes;
  // A vector's inputs are picked from at most four. Integer products are faster along the depth.
  return is_float(convolution->accumulator) && 2 * outputs <= target.lanes && inputs <= 4 * outputs;
}

bool has_few_columns(const Kernel& kernel, const Target& target) {
  const auto* matmul = std::get_if<MatMulKernel>(&kernel.body);
  if (!matmul || !is_float(matmul->accumulator)) return false;
  const std::optional<int64_t> columns = matmul->column.extent().constant();
  return columns && *columns * 4 <= target.lanes && estimate(matmul->depth.extent()) >= 4 * target.lanes &&
         StridedMatrix(matmul->left, matmul->row, matmul->depth).column_stride == Dim(1) &&
         StridedMatrix(matmul->right, matmul->depth, matmul->column).row_stride == Dim(1);
}

}  // namespace relay::compiler
