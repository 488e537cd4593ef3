#pragma once

// The test that each tile must pass for Winograd's method; compiler/kernels/winograd_weights.h says why.

#include <functional>

#include "compiler/llvm/builder/control.h"

namespace relay::compiler::codegen {

struct InputTile {
  /// The side of the output tile. The input tile is two pixels larger.
  int tile;
  int64_t channels;
  /// The outputs that lie inside the image.
  Value rows;
  Value columns;
  /// The channels of an input pixel, which are zeros in the padding.
  std::function<Pointer(Value row, Value column)> pixel;
};

/// Whether the tile is finite, and the centre of each of its windows is within a small factor of its largest
/// input. Inputs are weighed by `gains`, as channel_gains gives them. A tile of zeros passes.
Value is_evenly_scaled(const InputTile& tile, Pointer gains);

}  // namespace relay::compiler::codegen
