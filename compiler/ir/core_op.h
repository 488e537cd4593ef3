#pragma once

// Handles for the operators that passes recognise, so that a misspelt one is a compile error.

#include <cstdint>

namespace relay::compiler {

struct Op;

enum class CoreOp : uint8_t {
  Reshape,
  Transpose,
  Broadcast,
  Slice,
  Concat,
  Pad,
  Take,
  Dims,
  Iota,
  Reduce,
  Softmax,
  MatMul,
  Conv,
  Cast,
  Add,
  Multiply,
  Quantize,
  Dequantize,
  FlipSign,
  LookUp,
  Extremes,
  Pool,
  Subtract,
  Maximum,
  Minimum,
  Relu,
  Columns,
};

const Op& op_of(CoreOp handle);

/// Whether `op` is one of the operators that the handles name.
template <typename... Handles>
bool is_op(const Op& op, Handles... handles) {
  return ((&op == &op_of(handles)) || ...);
}

}  // namespace relay::compiler
