#pragma once

// Small things that many operators need. Primitives that are no part of Relay are named `prim.*`.

#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/core.h"
#include "compiler/ir/op.h"
#include "runtime/error.h"

namespace relay::compiler {

/// The elements of `items` from `begin` up to `end`, or up to its end.
template <typename T>
std::vector<T> part(const std::vector<T>& items, size_t begin, size_t end) {
  ensure(begin <= end && end <= items.size(), "a part lies outside its list");
  return {items.begin() + static_cast<ptrdiff_t>(begin), items.begin() + static_cast<ptrdiff_t>(end)};
}
template <typename T>
std::vector<T> part(const std::vector<T>& items, size_t begin) {
  return part(items, begin, items.size());
}

/// The lists, one after another.
template <typename T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second, const std::vector<T>& third = {}) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

Shape with_length(Shape shape, int axis, const Dim& length);
/// begin, begin + 1, ..., end - 1.
core::Axes axis_range(int begin, int end);
/// The axes counted from the front, in the given order. One that repeats is an Error.
core::Axes normalize_axes(const std::vector<int64_t>& axes, int rank);
/// An axis that may be known only at run time, counted from the front.
Dim normalize_axis(Builder& b, const Dim& axis, int rank);

// Each of these throws an Error that names `what`.
void expect_rank(std::span<const Dim> shape, int rank, std::string_view what);
void expect_min_rank(std::span<const Dim> shape, int rank, std::string_view what);
void expect_integer(DType dtype, std::string_view what);
void expect_float(DType dtype, std::string_view what);
void expect_same_type(DType first, DType second, std::string_view what);
int64_t fixed_length(const Dim& length, std::string_view what);
/// An integer attribute that must be 1 or more.
int64_t positive(const Attrs& attrs, std::string_view name);
/// The condition that two shapes are equal.
Dim same_shape(std::span<const Dim> first, std::span<const Dim> second);

/// `x` in its `widened` type.
Value widen(Builder& b, Value x);
/// `op(x, number)`, with the number in the type of `x`.
Value with_number(Builder& b, std::string_view op, Value x, double number);
/// A tensor of one element, as a scalar of `dtype`.
Value as_scalar(Builder& b, Value x, DType dtype);
Value flatten(Builder& b, Value x);
/// `values`, which has one element or one for each index of `axis`, shaped to broadcast against `shape`.
Value along_axis(Builder& b, Value values, const Shape& shape, int64_t axis);
/// `x` as (what precedes `axis`, `axis`, what follows it).
Value around_axis(Builder& b, Value x, int axis);
/// The tensors of a tuple that must not be empty.
Values tensors_of(Builder& b, Value tuple);

/// `x`, whose axes are named by the letters of `from`, rearranged as `to`. A factor and a lower-case letter,
/// as in "NCHW16c", name an inner part of an axis.
Value change_layout(Builder& b, Value x, std::string_view from, std::string_view to);
/// "W", "HW" or "DHW".
std::string spatial_letters(int count);
/// "NWC", "NHWC" or "NDHWC".
std::string channels_last(int count);
/// "NCW", "NCHW" or "NCDHW".
std::string channels_first(int count);

/// An index read from data, as an int64. A negative one counts from the end; one out of range fails the run.
Expr data_index(const Expr& index, const Dim& extent);
/// Whether `index` is from 0 to `extent` - 1.
Expr within(const Expr& index, const Dim& extent);
inline Expr to_int64(const Expr& x) { return cast(DType::Int64, x); }
inline Value to_int32(Builder& b, Value x) { return core::cast(b, x, DType::Int32); }
/// Rounds halves away from zero.
Expr round_away(const Expr& x);

}  // namespace relay::compiler
