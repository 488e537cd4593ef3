#include "compiler/tir/stored_weights.h"

namespace relay::compiler {

int64_t box_of(const StoredWeights& weights, int64_t offset) {
  const auto shape = weights.values.shape();
  int64_t box = 0;
  int64_t boxes = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t side = weights.quantization.value().box[axis];
    box += offset % shape[axis] / side * boxes;
    boxes *= (shape[axis] + side - 1) / side;
    offset /= shape[axis];
  }
  return box;
}

}  // namespace relay::compiler
