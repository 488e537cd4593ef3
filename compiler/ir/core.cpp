#include "compiler/ir/core.h"

#include <algorithm>

#include "compiler/ir/op.h"

namespace relay::compiler::core {

Value reshape(Builder& b, Value x, const Shape& shape) {
  return b.shape(x) == shape ? x : b.call(op_of(CoreOp::Reshape), {x}, {{"shape", shape}});
}

Value transpose(Builder& b, Value x, const Axes& axes) {
  return b.call(op_of(CoreOp::Transpose), {x}, {{"axes", axes}});
}

Value broadcast_to(Builder& b, Value x, const Shape& shape) {
  return b.call(op_of(CoreOp::Broadcast), {x}, {{"shape", shape}});
}

Value slice(Builder& b, Value x, const Shape& begin, const Shape& step, const Shape& shape) {
  return b.call(op_of(CoreOp::Slice), {x}, {{"begin", begin}, {"step", step}, {"shape", shape}});
}

Value slice_axis(Builder& b, Value x, int axis, const Dim& begin, const Dim& length) {
  Shape shape = b.shape(x);
  Shape begins(shape.size(), 0);
  shape.at(axis) = length;
  begins.at(axis) = begin;
  return slice(b, x, begins, Shape(shape.size(), 1), shape);
}

Value concat(Builder& b, const Values& parts, int axis) {
  return b.call(op_of(CoreOp::Concat), parts, {{"axis", axis}});
}

Value pad(Builder& b, Value x, const Shape& before, const Shape& after, std::string_view mode, Value fill) {
  if (!fill) fill = b.scalar(b.dtype(x), 0);
  return b.call(op_of(CoreOp::Pad), {x, cast(b, reshape(b, fill, {}), b.dtype(x))},
                {{"before", before}, {"after", after}, {"mode", std::string(mode)}});
}

Value take(Builder& b, Value x, Value indices, int axis, std::string_view mode) {
  return b.call(op_of(CoreOp::Take), {x, indices}, {{"axis", axis}, {"mode", std::string(mode)}});
}

Value iota(Builder& b, const Dim& length) { return b.call(op_of(CoreOp::Iota), {}, {{"length", length}}); }

Value full(Builder& b, DType dtype, const Shape& shape, double value) {
  return broadcast_to(b, b.scalar(dtype, value), shape);
}

Value cast(Builder& b, Value x, DType dtype) {
  return b.dtype(x) == dtype ? x : b.call(op_of(CoreOp::Cast), {x}, {{"dtype", dtype}});
}

Value reduce(Builder& b, Value x, std::string_view kind, const Axes& axes, bool keep_axes) {
  const Value reduced = b.call(op_of(CoreOp::Reduce), {x}, {{"kind", std::string(kind)}, {"axes", axes}});
  if (keep_axes) return reduced;
  Shape shape;
  for (int axis = 0; axis < b.rank(x); ++axis) {
    const auto names_it = [&](int64_t named) { return normalize_axis(named, b.rank(x)) == axis; };
    if (std::ranges::none_of(axes, names_it)) shape.push_back(b.shape(x)[axis]);
  }
  return reshape(b, reduced, shape);
}

Value softmax(Builder& b, Value x, int axis) {
  const DType dtype = b.dtype(x);
  const Value wide = cast(b, x, widened(dtype));
  return cast(b, b.call(op_of(CoreOp::Softmax), {wide}, {{"axis", normalize_axis(axis, b.rank(x))}}), dtype);
}

namespace {

/// Converts a product's operand to the type of its sums, unless integer instructions can take it as it is.
Value as_operand(Builder& b, Value x, DType dtype) {
  const bool narrow = dtype == DType::Int32 && (is_byte(b.dtype(x)) || b.dtype(x) == DType::Int16);
  return narrow ? x : cast(b, x, widened(dtype));
}

}  // namespace

Value matmul(Builder& b, Value left, Value right, DType dtype) {
  const Values operands = {as_operand(b, left, dtype), as_operand(b, right, dtype)};
  return cast(b, b.call(op_of(CoreOp::MatMul), operands, {{"dtype", widened(dtype)}}), dtype);
}

Value conv(Builder& b, Value x, Value weights, const Window& window, int64_t groups, DType dtype,
           int64_t padding_level) {
  const Attrs attrs = {{"strides", window.strides},
                       {"dilations", window.dilations},
                       {"before", window.before},
                       {"after", window.after},
                       {"groups", groups},
                       {"dtype", widened(dtype)},
                       {"padding_level", padding_level}};
  return cast(b, b.call(op_of(CoreOp::Conv), {as_operand(b, x, dtype), as_operand(b, weights, dtype)}, attrs),
              dtype);
}

Window window_of_conv(const Attrs& attrs) {
  return {attrs.integers("strides"), attrs.integers("dilations"), attrs.dims("before"), attrs.dims("after")};
}

}  // namespace relay::compiler::core
