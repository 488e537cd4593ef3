#pragma once

#include "compiler/llvm/map/map_loops.h"

namespace relay::compiler::codegen {

/// A stretch of a map's last loop, with a loop symbol of its own.
struct RowPiece {
  Dim loop;
  Dim offset;
  Expr value;
};

/// Cuts the last loop where the guards of a padding or a concatenation change sides, so that each piece
/// copies without masks. Gives nothing if there are no such places, or if the pieces would be too short to
/// pay.
std::vector<RowPiece> cut_row_at_guards(KernelCode& code, const MapLoops& map);

}  // namespace relay::compiler::codegen
