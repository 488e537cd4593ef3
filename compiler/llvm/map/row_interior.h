#pragma once

#include "compiler/llvm/map/map_loops.h"

namespace relay::compiler::codegen {

/// The stretch of a map's last loop in which no window reaches into the padding.
struct RowInterior {
  /// Both depend on the kernel's sizes alone. The stretch lies within the loop, and may be empty.
  Dim begin;
  Dim end;
  /// The map's value there, without the windows' guards along the row.
  Expr value;
  /// Whether the rows are those of an image, and their loop may go inside the last without repeating a
  /// reduction.
  bool suits_bands;
};

/// Gives nothing if there are no such guards, or if no whole vector of `lanes` can lie in the interior.
std::optional<RowInterior> find_row_interior(KernelCode& code, const MapLoops& map, int lanes);

}  // namespace relay::compiler::codegen
