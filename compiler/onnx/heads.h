#pragma once

// A *packed* tensor is (batch, sequence, heads * depth).

#include "compiler/ir/var.h"
#include "compiler/ops/common.h"

namespace relay::compiler::onnx {

/// A packed tensor as (batch, sequence, heads, depth).
inline Var split_heads(Var x, const Dim& heads) {
  expect_rank(x.shape(), 3, "a packed input");
  return x.reshape({x.dim(0), x.dim(1), heads, floor_div(x.dim(2), heads)});
}

inline Var pack_heads(Var x) { return x.reshape({x.dim(0), x.dim(1), x.dim(2) * x.dim(3)}); }

/// Between (batch, sequence, heads, depth) and (batch, heads, sequence, depth).
inline Var swap_heads_and_sequence(Var x) { return x.transpose({0, 2, 1, 3}); }

}  // namespace relay::compiler::onnx
