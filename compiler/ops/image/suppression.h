#pragma once

#include <optional>

#include "compiler/ir/builder.h"

namespace relay::compiler {

/// Greedy non-maximum suppression, for each class of each image.
struct Suppression {
  /// (images, n, 4): two opposite corners, in either order.
  Value boxes;
  /// (images, classes, n), and which of them take part.
  Value scores;
  Value eligible;
  /// Scalars: the most boxes that a class keeps, and the overlap above which a box is dropped.
  Value limit;
  Value overlap;
  /// Whether a box is also dropped at exactly that overlap.
  bool inclusive = false;
  /// (images, n). A box then suppresses only those with its label, and none if its label is negative.
  std::optional<Value> labels = {};
};

struct Survivors {
  /// int64 (images, classes, n): the boxes kept, best first, then -1.
  Value ranking;
  /// bool (images, classes, n), by box.
  Value kept;
};

Survivors suppress(Builder& b, const Suppression& suppression);

struct Detections {
  /// int64 (images * classes * n, 3): rows of image, class and box, then zeros.
  Value rows;
  /// int64 (1): how many rows are valid.
  Value count;
};

/// The survivors as ONNX lists them.
Detections list_survivors(Builder& b, const Survivors& survivors);

}  // namespace relay::compiler
