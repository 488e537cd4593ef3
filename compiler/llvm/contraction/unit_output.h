#pragma once

// The way from a matrix unit's sums to the output. A finished tile is *held*, and stored a few rows at a time
// while the unit works on the next.

#include "compiler/llvm/contraction/output.h"
#include "compiler/llvm/contraction/unit_rows.h"

namespace relay::compiler::codegen {

/// It belongs to the task that makes it. Every scope given to it knows the held tile's batch.
class UnitOutput {
 public:
  UnitOutput(const Output& output, const UnitRows& rows, const MicroKernel& micro);

  /// The sums must stay as they are until they are stored. No positions means no tile.
  void hold(const UnitRows::Positions& positions, Value panel, Pointer sums) const;
  /// Stores the `part`-th share of the held tile's rows.
  void store_share(Scope& scope, Value part, Value parts) const;

  /// Writes a tile's true sums.
  using Sum = std::function<void(const UnitRows::Positions& positions, Value panel, Pointer sums)>;
  /// Call once all shares are stored. If the unit failed on the tile, this sums it again and gives true, and
  /// it must be stored once more.
  Value mend(const Sum& sum_on_vectors) const;

 private:
  const Output& output_;
  const UnitRows& rows_;
  const MicroKernel& micro_;
  const int lanes_;
  const int width_;
  Variable first_;
  Variable count_;
  Variable panel_;
  Variable address_;
  Variable factor_;
  /// Has a bit set once a sum has been met that is not finite.
  Variable flaws_;
  Variable is_mended_;
};

}  // namespace relay::compiler::codegen
