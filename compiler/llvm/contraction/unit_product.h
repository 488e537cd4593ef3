#pragma once

// The loop nest of the products and convolutions that a matrix unit multiplies.

#include "compiler/llvm/contraction/output.h"
#include "compiler/schedule/product_shape.h"

namespace relay::compiler::codegen {

/// What a matrix unit is asked to emit: a run of groups, added to a tile in memory.
struct MatrixUnitRun {
  /// How many rows are wanted. With none, the unit touches no memory, and only calls `meanwhile`.
  Value rows;
  Value groups;
  /// The first row's line in a group's first plane. The other rows follow it.
  std::function<Pointer(Value group)> left;
  Value left_plane_bytes;
  /// (group, plane, line of depth, column). A column has a lane's worth of bytes in each line.
  Pointer panel;
  /// The unit's whole tile, row after row. Unless the run `resumes` them, the sums start at 0.
  Pointer sums;
  Value resumes;
  /// Emits work for the vector units to do while a group is multiplied. The unit calls it once for each
  /// plane, spaced out among its own instructions.
  std::function<void(Value group, int plane)> meanwhile;
};

void emit_unit_product(Scope& scope, const ProductSchedule& schedule, const ProductShape& shape,
                       const Output& output);

}  // namespace relay::compiler::codegen
