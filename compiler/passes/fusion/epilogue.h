#pragma once

#include <optional>
#include <vector>

#include "compiler/passes/fusion/graph.h"

namespace relay::compiler::fusion {

/// The operators that can be applied to a contraction's sums one element at a time, grown one by one.
class Chain {
 public:
  struct Link {
    Value value;
    /// Which of the value's elements this is, and that element, in terms of the contraction's symbols.
    Shape position;
    Expr element;
  };

  /// `taken` marks the values that other kernels have. Both references must outlive the chain.
  Chain(const Graph& graph, const std::vector<bool>& taken, Link start, Dim column);

  /// Adds the first operator that uses a link, if it is elementwise, a reshape or a transpose.
  bool grow();
  /// Whether nothing outside uses any link but the last.
  bool is_closed() const;
  /// Grows as far as it can, if it `may_grow`, then goes back to the last point at which a kernel could store
  /// the result.
  Epilogue finish(bool may_grow);
  /// The same for a contraction that cannot store its own result. None if it can store no other link either.
  std::optional<Epilogue> try_finish(bool may_grow);

  const Link& last() const { return links_.back(); }
  std::vector<Value> members() const;

 private:
  const Link* find(Value value) const;
  std::optional<Link> link_for(Value user) const;
  std::optional<Dim> store_offset() const;

  const Graph& graph_;
  const std::vector<bool>& taken_;
  std::vector<Link> links_;
  Dim column_;
};

}  // namespace relay::compiler::fusion
