#pragma once

// The left operand of a matrix unit; compiler/schedule/unit_grid.h explains the words. A block of rows is
// copied to scratch as (phase, group, plane, position, line), so that each tile reads consecutive memory.

#include "compiler/llvm/contraction/matrix.h"
#include "compiler/llvm/contraction/unit_lines.h"
#include "compiler/schedule/unit_grid.h"

namespace relay::compiler::codegen {

class UnitRows {
 public:
  UnitRows(Scope& scope, const ProductShape& shape, const ProductSchedule& schedule);

  /// For one batch.
  Value tiles() const { return tiles_; }
  /// The groups in one tap.
  Value tap_groups() const { return tap_groups_; }
  /// Whether the rows of the product are the positions, so that none is dropped.
  bool drops_no_position() const { return !grid_.has_margins; }

  struct Positions {
    Value first;
    Value count;
  };
  Positions positions_of(Value tile) const;
  /// Calls `body` for each stretch of a tile's positions that are consecutive rows of the product.
  void for_each_output(const Positions& tile,
                       const std::function<void(Value in_tile, Value count, Value row)>& body) const;

  /// For blocks of at most so many tiles, and so many groups of each tap.
  void reserve(WorkerScratch& scratch, Value tiles, Value groups);

  /// The rows that a worker has in scratch.
  struct Block {
    Value worker;
    Value first_position;
    /// Of each tap.
    Value first_group;
    Value groups;
  };
  /// Copies what the tiles up to `last_tile` read. The scope knows the batch symbols.
  void fill(Scope& scope, const Block& block, Value last_tile) const;
  /// A position's line in the first plane, as bytes. `group` counts over all the taps.
  Pointer line_at(const Block& block, Value position, Value group) const;
  Value plane_bytes() const { return plane_lines_ * line_bytes(); }

  /// The channels that a position meets at a tap, as the kernel was given them. `fill` must have run.
  Pointer source_at(Scope& scope, Value worker, Value position, Value tap) const;
  /// The input from a position on, and the bytes to the next, if it is one run through memory. Else
  /// undefined.
  std::pair<Pointer, Value> dense_source(Scope& scope, Value position) const;

 private:
  struct Axis {
    Value input;
    Value output;
    Value padding;
    Value extent;
    Value pitch;
  };

  /// For each axis, how far into a window something lies.
  using Offsets = std::vector<Value>;
  Offsets offsets_of_tap(Value tap) const;
  Offsets offsets_of_phase(Value phase) const;
  /// Gives the channels at each place along one line of positions.
  std::function<Pointer(Value x)> read_line(Scope& scope, Value worker, Value line,
                                            const Offsets& offsets) const;

  const UnitGrid grid_;
  const MicroKernel& micro_;
  const MatrixUnit& unit_;
  const DType source_type_;
  const Value channels_;
  const Value tap_groups_;
  /// The first position.
  const Value origin_;
  const Value run_length_;
  const Value run_pitch_;
  const Value run_tiles_;
  const Value tiles_;
  const Value reach_;
  const int64_t taps_;
  std::vector<Axis> axes_;
  Value images_;
  const WorkerScratch* scratch_ = nullptr;
  WorkerScratch::Region lines_;
  WorkerScratch::Region padding_;
  /// For each position of a tile, room for joined taps that lie partly in the padding.
  WorkerScratch::Region edges_;
  Value plane_lines_;
};

}  // namespace relay::compiler::codegen
