#pragma once

// The innermost loop of every contraction. A *tile* is a few rows by a few vectors of sums, which stay in
// registers. A *step* is the depth that the micro-kernel takes at once.
//
//   for each step:
//     fetch a little of what a later tile will read
//     for each row and vector: sums[row, vector] += left[row, step] * right[step, vector]

#include <functional>
#include <vector>

#include "compiler/llvm/builder/control.h"
#include "compiler/schedule/micro_kernel.h"

namespace relay::compiler::codegen {

/// A tile's right operand.
struct Columns {
  /// Gives one vector's elements at the step `group + in_group`.
  std::function<Value(int vector, Value group, int in_group)> load;
  /// `group` is a multiple of this. If it is more than 1, `in_group` is less.
  int group_steps = 1;
  /// What one vector reads in a step.
  int64_t step_bytes = 0;
};

/// Columns that start at `vectors`, and move on by `stride` elements with each step. `masks` is
/// empty, or has one for each vector.
Columns columns_in_place(std::vector<Pointer> vectors, Value stride, std::vector<Value> masks = {});

/// Memory to fetch for a later tile, while this one works.
struct Prefetch {
  /// May be undefined. Distances are in bytes.
  Pointer first;
  Value step;
  /// It may be fetched at several places at once, this far apart.
  int streams = 1;
  Value stream_gap = 0;
  /// Whether each step wants just one line, as when `step` is a stride between distant rows.
  bool is_sparse = false;
};

struct TileOperands {
  /// Where each row is at step 0, and how many elements it moves on by with each step.
  std::vector<Pointer> left;
  Value left_step = 1;
  Columns right;
  Prefetch prefetch;
};

/// `count` pointers, `stride` elements apart.
std::vector<Pointer> spaced(Pointer first, Value stride, int count);

class Tile {
 public:
  /// Every sum starts at 0.
  Tile(DType accumulator, int rows, int vectors);

  int rows() const { return rows_; }
  int vectors() const { return vectors_; }
  Value get(int row, int vector) const { return sums_[row * vectors_ + vector].get(); }
  void set(int row, int vector, Value sum) const { sums_[row * vectors_ + vector].set(sum); }

  /// Rows are `stride` elements apart.
  void load(Pointer from, Value stride) const;
  void store(Pointer to, Value stride) const;
  /// Multiplies each row's vectors by factors(vector).
  void scale_columns(const std::function<Value(int vector)>& factors) const;

  /// Adds the products of `steps` steps, in order. Unrolling is for tiles that do much of a kernel's work.
  void accumulate(const MicroKernel& micro, const TileOperands& operands, Value steps, bool unroll) const;

 private:
  int lanes_;
  int rows_;
  int vectors_;
  std::vector<Variable> sums_;
};

/// The operands of one step, as a micro-kernel sees them.
class TileStep {
 public:
  TileStep(const MicroKernel& micro, const TileOperands& operands, Value group, int in_group);

  /// The address of the step's elements in one row.
  Pointer left(int row) const { return operands_.left[row] + left_offset_; }
  /// The step's elements in one vector's columns, as (column, depth), in the micro-kernel's type.
  Value right(int vector) const {
    return cast(micro_.right, operands_.right.load(vector, group_, in_group_));
  }

 private:
  const MicroKernel& micro_;
  const TileOperands& operands_;
  Value group_;
  int in_group_;
  Value left_offset_;
};

/// What a micro-kernel is asked to emit: a run of steps, added to a tile.
class TileRun {
 public:
  TileRun(const Tile& tile, const MicroKernel& micro, const TileOperands& operands, Value steps, bool unroll)
      : tile_(tile), micro_(micro), operands_(operands), steps_(steps), unroll_(unroll) {}

  const Tile& tile() const { return tile_; }

  /// Emits the loop over the steps, with its prefetches.
  void for_each_step(const std::function<void(const TileStep& step)>& body) const;

  /// The whole of a micro-kernel whose step of a row fills one lane. That is repeated in every lane, and
  /// `add` gives the new sums from it, a vector of columns and the old sums.
  void add_outer_products(Value (*add)(Value left, Value right, Value sums)) const;

 private:
  const Tile& tile_;
  const MicroKernel& micro_;
  const TileOperands& operands_;
  Value steps_;
  bool unroll_;
};

}  // namespace relay::compiler::codegen
