#pragma once

// The core operators, which passes and fusion know by handle, and which the others decompose into. Each
// function here builds one call; sizes may be symbolic, and axes count from the front.

#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/ir/core_op.h"

namespace relay::compiler::core {

using Axes = std::vector<int64_t>;

constexpr bool is_byte(DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8; }

/// core.reshape. The shape is exact: no -1 or 0 has a special meaning. It is free.
Value reshape(Builder& b, Value x, const Shape& shape);
/// core.transpose. Axis i of the result is axis `axes[i]` of `x`.
Value transpose(Builder& b, Value x, const Axes& axes);
/// core.broadcast, by NumPy's rules, to exactly `shape`.
Value broadcast_to(Builder& b, Value x, const Shape& shape);
/// core.slice. Element i along each axis is x[begin + i * step]. The caller keeps that in range.
Value slice(Builder& b, Value x, const Shape& begin, const Shape& step, const Shape& shape);
/// The same along one axis, with step 1.
Value slice_axis(Builder& b, Value x, int axis, const Dim& begin, const Dim& length);
/// core.concat.
Value concat(Builder& b, const Values& parts, int axis);
/// core.pad. `mode` is "constant" (with the scalar `fill`), "edge", "reflect", "symmetric" or "wrap".
/// Negative amounts crop.
Value pad(Builder& b, Value x, const Shape& before, const Shape& after, std::string_view mode, Value fill);
/// core.take: the slices of `x` along `axis` that `indices` name. `mode` is "clip", "wrap" (modulo the
/// length) or "check" (a negative index counts from the end; one out of range fails the run).
Value take(Builder& b, Value x, Value indices, int axis, std::string_view mode);
/// core.iota: the int64 vector 0, 1, ..., length - 1.
Value iota(Builder& b, const Dim& length);
/// A tensor filled with one number.
Value full(Builder& b, DType dtype, const Shape& shape, double value);
/// The `cast` operator, or `x` if it has the type.
Value cast(Builder& b, Value x, DType dtype);

/// core.reduce. `kind` is "sum", "prod", "min", "max" or "mean". 16-bit floats accumulate in float32.
Value reduce(Builder& b, Value x, std::string_view kind, const Axes& axes, bool keep_axes);
/// core.softmax.
Value softmax(Builder& b, Value x, int axis);

/// core.matmul: (..., m, k) by (..., k, n), both of rank 2 or more, with the leading axes broadcast. Operands
/// are converted to `dtype`, which is also the result's. 8-bit operands with an int32 result have their own
/// kernel.
Value matmul(Builder& b, Value left, Value right, DType dtype);

/// A sliding window, with one entry per spatial axis.
struct Window {
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  Shape before;
  Shape after;
};

/// core.conv: (batch, spatial..., channels) with (output channels, window..., channels / groups), to (batch,
/// spatial..., output channels) in `dtype`. Reach it from other layouts by transposes, which passes cancel.
/// Bytes may be padded with another of their values than 0.
Value conv(Builder& b, Value x, Value weights, const Window& window, int64_t groups, DType dtype,
           int64_t padding_level = 0);
/// The window of a call of core.conv.
Window window_of_conv(const Attrs& attrs);

}  // namespace relay::compiler::core
