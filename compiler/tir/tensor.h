#pragma once

#include <functional>
#include <vector>

#include "compiler/tir/expr.h"

namespace relay::compiler {

using Indices = std::vector<Expr>;

/// A tensor given by a rule for its elements. Reading one may load from a buffer or expand its producer's
/// rule, which is all that fusion is. A rule runs after its maker has returned: capture by value.
struct Tensor {
  DType dtype;
  Shape shape;
  std::function<Expr(const Indices&)> element;

  /// A tensor whose elements are loads from buffer `slot`.
  static Tensor buffer(int slot, DType dtype, Shape shape);

  int rank() const { return static_cast<int>(shape.size()); }
  Dim size() const { return product(shape); }

  /// Takes an index of any integer type per axis. It must be in range, unless a `guard` covers the read.
  Expr at(const Indices& indices) const;
  template <typename... Args>
  Expr operator()(const Args&... indices) const {
    return at({Expr(indices)...});
  }
  /// The element at a row-major offset.
  Expr flat(const Expr& offset) const;
  /// The element that NumPy's broadcasting pairs with `indices` in a result of shape `result`.
  Expr broadcast_at(const Indices& indices, std::span<const Dim> result) const;
};

/// A new index symbol for each axis.
Shape index_symbols(std::span<const Dim> shape);
Indices to_indices(std::span<const Dim> dims);
/// `indices`, with the one at `axis` replaced.
Indices with_index(Indices indices, int axis, const Expr& index);

/// Reduces over a box, as nested reductions with the last axis innermost.
Expr reduce_box(Reduction reduction, std::span<const Dim> extents,
                const std::function<Expr(const Indices&)>& body);

}  // namespace relay::compiler
