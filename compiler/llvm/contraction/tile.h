#pragma once

// The innermost loop of every contraction: a tile of sums that stays in registers.

#include <functional>
#include <vector>

#include "compiler/kernels/target.h"
#include "compiler/llvm/builder/control.h"

namespace relay::compiler::codegen {

/// Where a tile's operands are at step 0, and how many elements they move on by with each step.
struct TileOperands {
  /// One for each row: float32, a pair of int16, or four uint8.
  std::vector<Pointer> left;
  Value left_step = 1;
  /// One for each vector: of float32 or a narrower format, or of integers grouped likewise.
  std::vector<Pointer> right;
  Value right_step;
  /// Optional, one for each vector.
  std::vector<Value> masks;
  /// Optional: memory to fetch for a later tile meanwhile. This step is in bytes.
  Pointer prefetch;
  Value prefetch_step;
  /// It may be fetched at several places at once, this many bytes apart.
  int streams = 1;
  Value stream_gap = 0;
};

/// `count` pointers, `stride` elements apart.
std::vector<Pointer> spaced(Pointer first, Value stride, int count);

class Tile {
 public:
  /// Every sum starts at 0.
  Tile(const Target& target, DType accumulator, int rows, int vectors);

  int rows() const { return rows_; }
  int vectors() const { return vectors_; }
  Value get(int row, int vector) const { return sums_[row * vectors_ + vector].get(); }
  void set(int row, int vector, Value sum) const { sums_[row * vectors_ + vector].set(sum); }

  /// Rows are `stride` elements apart.
  void load(Pointer from, Value stride) const;
  void store(Pointer to, Value stride) const;
  /// Multiplies each row by the same vectors.
  void scale_columns(std::span<const Pointer> factors) const;

  /// Adds the products of `steps` steps, in order. Unrolling is for tiles that do much of a kernel's work.
  void accumulate(const TileOperands& operands, Value steps, bool unroll) const;

 private:
  void add_step(const TileOperands& operands, Value step) const;
  Value add_product(Value left, Value right, Value sum) const;

  const Target& target_;
  DType accumulator_;
  int rows_;
  int vectors_;
  std::vector<Variable> sums_;
};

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
  std::vector<int> sizes(int least = 1) const;

 private:
  Value most_;
  Value count_;
  Value small_;
  Value large_count_;
};

/// Splits tiles into blocks of at most `most`. Where blocks of `least` allow it, each thread gets the same
/// number, so that rows stay in one core's cache from kernel to kernel.
EvenSplit split_among_threads(Value tiles, int64_t most, int64_t least);

/// Emits `body` for each of `sizes`, and runs the one that `size` equals.
void for_size(Value size, std::span<const int> sizes, const std::function<void(int size)>& body);

}  // namespace relay::compiler::codegen
