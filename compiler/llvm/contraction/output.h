#pragma once

#include "compiler/llvm/contraction/tile.h"
#include "compiler/llvm/expr/scope.h"

namespace relay::compiler::codegen {

/// Applies a kernel's epilogue to finished sums, and stores the results. Every scope given to it must know
/// the batch symbols.
class Output {
 public:
  /// The epilogue's `column` symbol is `column_origin` more than the columns below, of which there are
  /// `columns`.
  Output(const Epilogue& epilogue, Dim row, Dim column, Dim columns, Dim column_origin = 0);

  /// Whether a copy of the epilogue for each register of a tile is small enough to be worth its code.
  bool is_cheap() const;

  /// One vector of sums, for each of some rows. `store_row` may be called in a loop or a branch.
  using StoreRow = std::function<void(Value row, Value sums)>;
  void store_vectors(Scope& scope, Value column, int lanes, Value mask,
                     const std::function<void(const StoreRow& store_row)>& rows) const;

  /// A tile that lies wholly within the matrix, straight from its registers.
  void store_tile(Scope& scope, const Tile& tile, Value row, Value column) const;

  /// Sums in memory, in a rolled loop: `rows` rows of `width`, less any columns past the matrix's last. Both
  /// `column` and `width` are multiples of `granule` lanes.
  void store_block(Scope& scope, Pointer sums, Value width, int granule, Value row, Value rows,
                   Value column) const;

  /// Covers the columns from `begin` to `end` - 1, where `begin` is a multiple of `lanes`, and `end` is one
  /// or is the last. Emits a masked copy of `body` only if the matrix needs it.
  void for_each_vector(Value begin, Value end, int lanes,
                       const std::function<void(Value first, Value mask)>& body) const;

 private:
  const Epilogue& epilogue_;
  Dim row_;
  Dim column_;
  Dim columns_;
  Dim column_origin_;
};

}  // namespace relay::compiler::codegen
