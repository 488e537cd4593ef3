#include "compiler/schedule/weight_matrix.h"

#include <algorithm>
#include <cmath>

#include "compiler/schedule/product_shape.h"
#include "runtime/float16.h"

namespace relay::compiler {
namespace {

template <typename T>
std::span<const T> elements_of(const NDArray& tensor) {
  return {tensor.data_as<const T>(), static_cast<size_t>(tensor.size())};
}

template <typename Level>
void dequantize_into(const StoredWeights& weights, float* to) {
  const Quantization& how = *weights.quantization;
  const int64_t length = weights.values.shape().empty() ? 1 : weights.values.shape().back();
  const int64_t side = how.box.empty() ? 1 : how.box.back();
  const Level* levels = weights.values.data_as<const Level>();
  for (int64_t row = 0; row < weights.values.size(); row += length) {
    int64_t box = box_of(weights, row);
    for (int64_t start = row; start < row + length; start += side, ++box) {
      const int zero = how.zero_points.data_as<const Level>()[box];
      const float scale = how.scales.data_as<const float>()[box];
      for (int64_t i = start; i < std::min(start + side, row + length); ++i)
        to[i] = static_cast<float>(levels[i] - zero) * scale;
    }
  }
}

/// Whether each column starts where the axes that the depth runs over are all at 0.
bool columns_start_with_the_depth(const ProductShape& shape, int64_t stride, int64_t depth) {
  const int64_t matrices = *product(extents_of(shape.right_batch())).constant();
  const int64_t columns = *shape.columns.constant();
  const int64_t column_stride = *shape.right.column_stride.constant();
  for (int64_t matrix = 0; matrix < matrices; ++matrix) {
    const int64_t origin = origin_of_matrix(shape, matrix);
    for (int64_t column = 0; column < columns; ++column) {
      if ((origin + column * column_stride) / stride % depth != 0) return false;
    }
  }
  return true;
}

}  // namespace

int64_t origin_of_matrix(const ProductShape& shape, int64_t index) {
  const std::vector<Dim> symbols = shape.right_batch();
  const Shape indices = delinearize(index, extents_of(symbols));
  Dim origin = shape.right.origin;
  for (size_t i = 0; i < symbols.size(); ++i) origin = substitute(origin, symbols[i], indices[i]);
  return *origin.constant();
}

std::optional<int64_t> scale_block_depth(const StoredWeights& weights, const ProductShape& shape) {
  const int64_t depth = shape.taps * *shape.channels.constant();
  if (!weights.quantization || weights.quantization->scales.size() == 1 || depth == 1) return 0;
  const int64_t stride = *shape.right.row_stride.constant();

  // The depth must run over whole axes, of which only a lone one may be cut into boxes.
  const auto lengths = weights.values.shape();
  int64_t block_depth = 0;
  int64_t covered = 1;
  int64_t axis_stride = 1;
  for (size_t axis = lengths.size(); axis-- > 0 && covered < depth; axis_stride *= lengths[axis]) {
    if (axis_stride != stride * covered) continue;
    covered *= lengths[axis];
    const int64_t side = weights.quantization->box[axis];
    if (side >= lengths[axis]) continue;
    if (lengths[axis] != depth || shape.taps != 1) return std::nullopt;
    block_depth = side;
  }
  if (covered != depth || !columns_start_with_the_depth(shape, stride, depth)) return std::nullopt;
  return block_depth;
}

NDArray as_float32(const StoredWeights& weights) {
  const NDArray& values = weights.values;
  if (values.dtype() == DType::Float32) return values;
  NDArray wide = NDArray::empty(DType::Float32, values.shape());
  float* to = wide.data_as<float>();
  if (!weights.quantization) {
    std::ranges::transform(elements_of<uint16_t>(values), to,
                           values.dtype() == DType::Float16 ? from_float16 : from_bfloat16);
  } else if (is_signed(values.dtype())) {
    dequantize_into<int8_t>(weights, to);
  } else {
    dequantize_into<uint8_t>(weights, to);
  }
  return wide;
}

bool all_finite(const NDArray& tensor) {
  return std::ranges::all_of(elements_of<float>(tensor), [](float x) { return std::isfinite(x); });
}

bool are_within(const StoredWeights& weights, int limit) {
  return weights.values.dtype() == DType::Int8 &&
         std::ranges::all_of(elements_of<int8_t>(weights.values),
                             [&](int8_t weight) { return std::abs(weight) <= limit; });
}

}  // namespace relay::compiler
