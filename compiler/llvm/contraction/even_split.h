#pragma once

#include <functional>
#include <span>
#include <vector>

#include "compiler/llvm/builder/control.h"
#include "compiler/shape/dim.h"

namespace relay::compiler::codegen {

/// Cuts a length into the fewest parts of at most a given size, as evenly as can be. No tile is then left
/// with too few rows to keep the multipliers busy.
class EvenSplit {
 public:
  EvenSplit(Value length, Value most);

  Value count() const { return count_; }
  /// `part` may be count().
  Value begin(Value part) const { return part * small_ + min(part, large_count_); }
  Value size(Value part) const;

  /// The sizes that can occur, the largest first, given that the length is at least `least`. `most` must be
  /// a constant.
  std::vector<int> sizes(int64_t least = 1) const;

 private:
  Value most_;
  Value count_;
  Value small_;
  Value large_count_;
};

/// Splits tiles into blocks of at most `most`. Where blocks of `least` allow it, each thread gets the same
/// number, so that rows stay in one core's cache from kernel to kernel.
EvenSplit split_among_threads(Value tiles, int64_t most, int64_t least);

/// A bound below a length that is not 0. A batch of images has at least the pixels of one.
int64_t least_length(const Dim& length);

/// Emits `body` for each of `sizes`, and runs the one that `size` equals.
void for_size(Value size, std::span<const int> sizes, const std::function<void(int size)>& body);

}  // namespace relay::compiler::codegen
