#pragma once

// Reads constant weights, in whatever form the model stores them.

#include <optional>

#include "compiler/tir/stored_weights.h"

namespace relay::compiler {

struct ProductShape;

/// A (depth, column) matrix within some weights. Its depth is `runs` runs of `run_length` elements, such as a
/// convolution's taps and their channels. Strides are in elements.
struct WeightMatrix {
  const StoredWeights* weights;
  int64_t origin = 0;
  int64_t runs;
  int64_t run_stride;
  int64_t run_length;
  int64_t stride;
  /// In a panel, each run is padded with zeros to this length.
  int64_t padded_run_length;
  int64_t columns;
  int64_t column_stride;

  /// The offset of the element at a depth that counts the padding, and does not lie in it.
  int64_t offset_of(int64_t depth, int64_t column) const {
    return origin + depth / padded_run_length * run_stride + depth % padded_run_length * stride +
           column * column_stride;
  }

  /// Calls visit(depth, column, element) on each element. `T` is the type of the stored values.
  template <typename T, typename Visit>
  void for_each(Visit visit) const {
    const T* first = weights->values.data_as<const T>() + origin;
    for (int64_t run = 0; run < runs; ++run) {
      for (int64_t i = 0; i < run_length; ++i) {
        const T* row = first + run * run_stride + i * stride;
        const int64_t depth = run * padded_run_length + i;
        for (int64_t column = 0; column < columns; ++column)
          visit(depth, column, row[column * column_stride]);
      }
    }
  }
};

/// Where the `index`-th of a product's right operands starts.
int64_t origin_of_matrix(const ProductShape& shape, int64_t index);

/// Over how much depth each column of the product keeps its scale: 0 for all of it, as for weights that have
/// no scales. None if scales change in any other way than after blocks of one length.
std::optional<int64_t> scale_block_depth(const StoredWeights& weights, const ProductShape& shape);

/// The float32 tensor that the weights stand for.
NDArray as_float32(const StoredWeights& weights);

/// Whether no element of a float32 tensor is an infinity or a NaN.
bool all_finite(const NDArray& tensor);
/// Whether int8 weights lie between -limit and limit.
bool are_within(const StoredWeights& weights, int limit);

}  // namespace relay::compiler
