#pragma once

// Ordering and selecting. Sorts are stable, take at most O(n log n) time, and count NaN as the greatest
// value.

#include <functional>

#include "compiler/ir/builder.h"
#include "compiler/tir/loop_builder.h"

namespace relay::compiler {

struct Ranked {
  Value values;
  Value indices;  // int64
};

/// The first `k` elements along `axis` in sorted order.
Ranked top_k(Builder& b, Value x, int axis, const Dim& k, bool ascending);

struct Partition {
  /// int64, in the shape of the mask: in each row the positions where it holds, then zeros.
  Value positions;
  /// int64: how many there are in each row.
  Value counts;
};

/// For a mask of shape (rows, n).
Partition true_positions(Builder& b, Value mask);

/// int64 vectors of length n, of which `first` and `counts` are valid up to the scalar `count`.
struct UniqueRows {
  Value first;
  Value inverse;
  Value counts;
  Value count;
};

/// The distinct rows of a matrix of n rows: sorted, or else in order of first appearance.
UniqueRows unique_rows(Builder& b, Value matrix, bool sorted);

/// Whether `a` sorts before `b`.
Expr sorts_before(const Expr& a, const Expr& b);

/// Whether one item belongs strictly before another. It may emit statements.
using Before = std::function<Expr(const Expr&, const Expr&)>;

/// Emits a merge sort of the first `count` of the int64 `items`.
void emit_sort(LoopBuilder& loops, const MutableTensor& items, const Expr& count, const Before& before);

}  // namespace relay::compiler
