#pragma once

// The test that each square must pass for Winograd's method; compiler/schedule/winograd_weights.h says why.

#include <functional>

#include "compiler/llvm/builder/control.h"

namespace relay::compiler::codegen {

struct InputSquare {
  /// The side of the output square. The input square is two pixels larger.
  int square;
  int64_t channels;
  /// The outputs that lie inside the image.
  Value rows;
  Value columns;
  /// The channels of an input pixel, which are zeros in the padding.
  std::function<Pointer(Value row, Value column)> pixel;
};

/// Whether the square is finite, and the centre of each of its windows is within a small factor of its
/// largest input. Inputs are weighed by `gains`, as channel_gains gives them. A square of zeros passes.
Value is_evenly_scaled(const InputSquare& square, Pointer gains);

}  // namespace relay::compiler::codegen
