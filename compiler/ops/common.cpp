#include "compiler/ops/common.h"

#include <algorithm>

namespace relay::compiler {

Shape with_length(Shape shape, int axis, const Dim& length) {
  shape.at(axis) = length;
  return shape;
}

core::Axes axis_range(int begin, int end) {
  core::Axes axes;
  for (int axis = begin; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

core::Axes normalize_axes(const std::vector<int64_t>& axes, int rank) {
  core::Axes result;
  for (const int64_t given : axes) {
    const int axis = normalize_axis(given, rank);
    if (std::ranges::count(result, axis) != 0) fail_shapes("names axis {} twice", axis);
    result.push_back(axis);
  }
  return result;
}

Dim normalize_axis(Builder& b, const Dim& axis, int rank) {
  if (const auto known = axis.constant()) return normalize_axis(*known, rank);
  b.require(axis >= -rank && axis < rank, "has no axis {} at rank {}", axis, rank);
  return select(axis < 0, axis + rank, axis);
}

void expect_rank(std::span<const Dim> shape, int rank, std::string_view what) {
  if (std::ssize(shape) != rank) fail_shapes("needs {} of rank {}, not {}", what, rank, to_string(shape));
}

void expect_min_rank(std::span<const Dim> shape, int rank, std::string_view what) {
  if (std::ssize(shape) < rank)
    fail_shapes("needs {} of rank {} or more, not {}", what, rank, to_string(shape));
}

void expect_integer(DType dtype, std::string_view what) {
  if (!is_integer(dtype)) fail("needs {} of an integer type, not {}", what, to_string(dtype));
}

void expect_float(DType dtype, std::string_view what) {
  if (!is_float(dtype)) fail("needs {} of a float type, not {}", what, to_string(dtype));
}

void expect_same_type(DType first, DType second, std::string_view what) {
  if (first != second) fail("needs {} of one type, not {} and {}", what, to_string(first), to_string(second));
}

int64_t fixed_length(const Dim& length, std::string_view what) {
  const auto known = length.constant();
  if (!known) fail("needs to know {} at compile time", what);
  return *known;
}

int64_t positive(const Attrs& attrs, std::string_view name) {
  const int64_t value = attrs.integer(name);
  if (value < 1) fail("needs {} to be 1 or more, not {}", name, value);
  return value;
}

Dim same_shape(std::span<const Dim> first, std::span<const Dim> second) {
  if (first.size() != second.size()) return 0;
  Dim same = 1;
  for (size_t axis = 0; axis < first.size(); ++axis) same = same && equal(first[axis], second[axis]);
  return same;
}

Value widen(Builder& b, Value x) { return core::cast(b, x, widened(b.dtype(x))); }

Value with_number(Builder& b, std::string_view op, Value x, double number) {
  return b.call(op, {x, b.scalar(b.dtype(x), number)});
}

Value as_scalar(Builder& b, Value x, DType dtype) {
  b.require(equal(product(b.shape(x)), 1), "needs a single number, not a tensor of shape {}", b.shape(x));
  return core::cast(b, core::reshape(b, x, {}), dtype);
}

Value flatten(Builder& b, Value x) { return core::reshape(b, x, {product(b.shape(x))}); }

Value along_axis(Builder& b, Value values, const Shape& shape, int64_t axis) {
  const Dim count = product(b.shape(values));
  if (count == 1) return core::reshape(b, values, {});
  const int position = normalize_axis(axis, static_cast<int>(shape.size()));
  b.require(equal(count, shape[position]), "needs {} values for axis {} of {}, not {}", shape[position],
            position, shape, b.shape(values));
  return core::reshape(b, values, with_length(Shape(shape.size() - position, 1), 0, shape[position]));
}

Value around_axis(Builder& b, Value x, int axis) {
  const Shape& shape = b.shape(x);
  return core::reshape(b, x, {product(part(shape, 0, axis)), shape[axis], product(part(shape, axis + 1))});
}

Values tensors_of(Builder& b, Value tuple) {
  Values tensors = b.fields(tuple);
  if (tensors.empty()) fail("needs a tuple of one or more tensors");
  return tensors;
}

Expr data_index(const Expr& index, const Dim& extent) {
  Expr position = to_int64(index);
  if (is_signed(index.dtype())) position = select(position < 0, position + extent, position);
  return checked_index(position, extent, "an index is out of range", index);
}

Expr within(const Expr& index, const Dim& extent) { return index >= 0 && index < extent; }

Expr round_away(const Expr& x) {
  const Expr whole = unary(ExprKind::Trunc, x);
  return select(abs(x - whole) >= 0.5, select(x < 0, whole - 1, whole + 1), whole);
}

}  // namespace relay::compiler
