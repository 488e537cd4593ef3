#pragma once

#include "compiler/llvm/contraction/tile.h"
#include "compiler/llvm/expr/scope.h"

namespace relay::compiler::codegen {

/// Whether a buffer is too large to be near the core already, so that fetching it ahead pays.
Value is_worth_prefetching(Scope& scope, int slot);

/// Turns float32 divisions by constants into products, which are several times as fast. It is for the
/// argument of a function whose own error hides the extra rounding.
Expr with_reciprocals(const Expr& argument);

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

  struct Sums {
    Pointer first;
    Value row_stride;
    Value rows;
    Value columns;
    /// If set, it is applied to each vector first.
    std::function<Value(Value sums)> adjust;
  };
  /// Sums in memory, in a rolled loop, less any columns past the matrix's last. Both `column` and the number
  /// of columns are multiples of `granule` lanes.
  void store_block(Scope& scope, const Sums& sums, int granule, Value row, Value column) const;

  /// Starts fetching `width` columns of some rows, in the output and in every tensor like it that the
  /// epilogue reads, if they are large. The rows may lie outside the matrix.
  void prefetch(Scope& scope, Value row, Value rows, Value column, int width) const;

  /// Covers the columns from `begin` to `end` - 1, where `begin` is a multiple of `lanes`, and `end` is one
  /// or is the last. Emits a masked copy of `body` only if the matrix needs it.
  void for_each_vector(Value begin, Value end, int lanes,
                       const std::function<void(Value first, Value mask)>& body) const;

 private:
  void bind_columns(Scope& scope, Value column, int lanes, Value mask) const;

  Epilogue epilogue_;
  Dim row_;
  Dim column_;
  Dim columns_;
  Dim column_origin_;
};

}  // namespace relay::compiler::codegen
