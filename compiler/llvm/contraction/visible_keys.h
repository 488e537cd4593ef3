#pragma once

// Finds the keys that an attention's score hides by comparing their positions, as causal masks, windows and
// valid lengths do. The loop nests skip those.

#include "compiler/llvm/expr/scope.h"

namespace relay::compiler::codegen {

class VisibleKeys {
 public:
  explicit VisibleKeys(const AttentionKernel& kernel);

  /// Every position outside it has the score minus infinity. It lies within the keys, unless it is empty.
  struct Range {
    Value begin;
    Value end;
  };

  bool hides_any() const { return !limits_.empty(); }
  /// The scope must know the batch symbols.
  Range for_row(Scope& batch, Value row) const;
  Range for_rows(Scope& batch, Value first, Value count) const;
  /// Whether the range has any of the `count` keys from `first` on.
  Value meets(const Range& range, Value first, Value count) const {
    return hides_any() ? (range.begin < first + count) & (range.end > first) : Value(true);
  }

 private:
  /// A key is visible only if `low` <= `high`. The two are given for the position 0, and their difference
  /// changes by 1 with each position.
  struct Limit {
    Expr low;
    Expr high;
    bool hides_later_keys;
  };

  void add_limit(Expr condition, bool hides);

  const AttentionKernel& kernel_;
  std::vector<Limit> limits_;
};

}  // namespace relay::compiler::codegen
