#include "compiler/passes/joined_weights.h"

#include <algorithm>
#include <cstring>

namespace relay::compiler {
namespace {

NDArray side_by_side(std::span<const NDArray> matrices) {
  std::vector<int64_t> shape = {matrices[0].shape()[0], 0};
  for (const NDArray& matrix : matrices) shape[1] += matrix.shape()[1];
  NDArray joined = NDArray::empty(matrices[0].dtype(), shape);
  char* out = joined.data_as<char>();
  for (int64_t row = 0; row < shape[0]; ++row) {
    for (const NDArray& matrix : matrices) {
      const int64_t bytes = matrix.shape()[1] * size_of(matrix.dtype());
      out = std::copy_n(matrix.data_as<char>() + row * bytes, bytes, out);
    }
  }
  return joined;
}

/// The scales or the zero points of `weights`, repeated so that each column has its own.
NDArray for_each_column(const NDArray& parameter, const StoredWeights& weights) {
  const std::vector<int64_t> shape = {parameter.shape()[0], weights.values.shape()[1]};
  const int64_t width = weights.quantization.value().box[1];
  const int64_t bytes = size_of(parameter.dtype());
  NDArray repeated = NDArray::empty(parameter.dtype(), shape);
  for (int64_t i = 0; i < repeated.size(); ++i) {
    const int64_t box = i / shape[1] * parameter.shape()[1] + i % shape[1] / width;
    std::memcpy(repeated.data_as<char>() + i * bytes, parameter.data_as<char>() + box * bytes, bytes);
  }
  return repeated;
}

/// A scale for each column would make blocks that run along the rows much larger.
bool has_blocks_of_columns(const StoredWeights& weights) {
  const Quantization& how = weights.quantization.value();
  return how.box[1] != 1 && how.scales.size() != 1;
}

}  // namespace

bool can_join_columns(const StoredWeights& first, const StoredWeights& second) {
  if (first.values.dtype() != second.values.dtype() || first.values.shape()[0] != second.values.shape()[0])
    return false;
  if (!first.quantization || !second.quantization) return !first.quantization && !second.quantization;
  return first.quantization->bits == second.quantization->bits &&
         first.quantization->box[0] == second.quantization->box[0] && !has_blocks_of_columns(first) &&
         !has_blocks_of_columns(second);
}

StoredWeights join_columns(std::span<const StoredWeights> parts) {
  std::vector<NDArray> values;
  std::vector<NDArray> scales;
  std::vector<NDArray> zero_points;
  for (const StoredWeights& part : parts) {
    values.push_back(part.values);
    if (!part.quantization) continue;
    scales.push_back(for_each_column(part.quantization->scales, part));
    zero_points.push_back(for_each_column(part.quantization->zero_points, part));
  }
  const std::optional<Quantization>& how = parts[0].quantization;
  if (!how) return side_by_side(values);
  return {side_by_side(values),
          {how->bits, {how->box[0], 1}, side_by_side(scales), side_by_side(zero_points)}};
}

}  // namespace relay::compiler
