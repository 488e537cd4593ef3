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

/// Cuts rows into tiles, each *height* of which needs code of its own. The cut is even if that takes at most
/// two heights. Otherwise every tile but the last is full, and only every other height has code. So the last
/// tile may be one row taller than its size, and whatever holds its sums needs room for that row.
class TileSplit {
 public:
  /// There are no rows, or at least `least`.
  TileSplit(Value rows, int most, int64_t least = 1);

  Value count() const { return even_.count(); }
  /// `tile` may be count().
  Value begin(Value tile) const { return is_even_ ? even_.begin(tile) : min(tile * most_, rows_); }
  Value size(Value tile) const { return is_even_ ? even_.size(tile) : min(rows_ - tile * most_, most_); }

  /// The greatest first.
  const std::vector<int>& heights() const { return heights_; }
  int commonest_height() const;
  /// Whether tiles of this height may do much of the work.
  bool is_common(int height) const { return is_even_ || height == most_; }

  /// Emits `body` for each height, and runs the one that suits a tile of this size.
  void for_height(Value size, const std::function<void(int height)>& body) const;
  /// Where the rows of a tile start. In place of a row that it lacks, it reads the one before.
  std::vector<Pointer> existing(std::vector<Pointer> starts, Value size) const;

 private:
  Value rows_;
  int most_;
  EvenSplit even_;
  std::vector<int> heights_;
  bool is_even_;
};

/// Splits tiles into blocks of at most `most`. Where blocks of `least` allow it, each thread gets the same
/// number, so that rows stay in one core's cache from kernel to kernel.
EvenSplit split_among_threads(Value tiles, int64_t most, int64_t least);

/// A bound below a length that is not 0. A batch of images has at least the pixels of one.
int64_t least_length(const Dim& length);

/// Emits `body` for each of `sizes`, and runs the least that `size` does not exceed. They descend.
void for_size(Value size, std::span<const int> sizes, const std::function<void(int size)>& body);

}  // namespace relay::compiler::codegen
