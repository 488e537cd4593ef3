#pragma once

// What the standard quantised operators share with ONNX Runtime's.

#include "compiler/onnx/converter.h"

namespace relay::compiler::onnx {

/// The input `index`, which holds scales. If it is a constant with 0, NaN or an infinity, the Error names it.
Var scale_input(const NodeCall& call, size_t index);

/// A scale or a zero point that must have one element, or else `length`, as a scalar or a vector. The Error
/// names the input. Null if `parameter`, which is the input `index`, is null.
Var one_or_each(const NodeCall& call, size_t index, Var parameter, const Dim& length);

/// The inputs `index` and `index + 1`, which are the scale and the zero point of a whole tensor, as scalars.
struct TensorScale {
  /// `dtype` is that of a zero point that is left out.
  TensorScale(const NodeCall& call, size_t index, DType dtype);

  Var dequantize(Var levels) const { return levels.call("dequantize", {scale, zero_point}); }
  Var quantize(Var x) const { return x.call("quantize", {scale, zero_point}); }

  Var scale;
  Var zero_point;
};

/// As NumPy's `matmul`, in int32, less zero points that may be null. A vector of those has one for each row
/// of the left operand, or each column of the right.
Var integer_product(Var left, Var right, Var left_zero, Var right_zero);

}  // namespace relay::compiler::onnx
