#pragma once

// Ordering numbers inside a loop nest. Each becomes an integer key, which vectors compare and a radix sort
// takes apart.

#include "compiler/ir/op.h"
#include "compiler/tir/loop_builder.h"

namespace relay::compiler {

/// An int32 or int64 that is less for an element that comes earlier. NaN is the greatest value, and the two
/// zeros are equal.
Expr sort_key(const Expr& x, bool ascending);

/// Positions are kept as int32, so a list has fewer than 2^31 items.
void require_sortable_length(TensorCall& call, const Dim& length);

/// Items that each have a key and a position, in temporaries. Each method emits statements. Items with equal
/// keys keep their order.
class KeyedList {
 public:
  /// An empty list with room for `capacity` keys of elements of type `element`.
  KeyedList(LoopBuilder& loops, DType element, const Dim& capacity);

  /// Fills the list to its capacity, with the positions from 0 on.
  void fill(const std::function<Expr(const Expr& position)>& key);
  void append_if(const Expr& condition, const Expr& key, const Expr& position);
  const Expr& count() const { return count_; }

  /// Gives the int64 positions in the order of their keys. The list is then used up.
  Tensor sort();
  /// The same for a list that `fill` made, but only the first `k` are valid.
  Tensor sort_first(const Dim& k);

 private:
  Expr threshold_for(const Dim& k);
  void drop_keys_above(const Expr& threshold);
  void sort_by_counting();
  void sort_by_digits();
  void pick_first(const Dim& k);
  Tensor order() const;

  LoopBuilder& loops_;
  Dim capacity_;
  /// Each has two halves, between which a sort moves the items. They start in the first.
  MutableTensor keys_;
  MutableTensor positions_;
  Expr count_;
  /// Where the half that holds the items starts.
  Expr half_;
};

}  // namespace relay::compiler
