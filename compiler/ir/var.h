#pragma once

// A value with its builder, so that the code which builds a graph reads as a formula.

#include <optional>
#include <string_view>
#include <vector>

#include "compiler/ir/core.h"

namespace relay::compiler {

using core::Axes;

/// Null if default-constructed, which stands for an operand that is left out. A negative axis counts from the
/// end, and one out of range throws an Error.
class Var {
 public:
  Var() = default;
  Var(Builder& builder, Value value) : builder_(&builder), value_(value) {}

  explicit operator bool() const { return builder_ != nullptr; }
  operator Value() const { return value_; }
  Builder& builder() const { return *builder_; }
  /// Another value of the same builder.
  Var with(Value value) const { return {*builder_, value}; }

  Type type() const { return builder_->type(value_); }
  DType dtype() const { return builder_->dtype(value_); }
  const Shape& shape() const { return builder_->shape(value_); }
  int rank() const { return builder_->rank(value_); }
  int axis(int64_t axis) const;
  const Dim& dim(int64_t axis) const { return shape()[this->axis(axis)]; }
  Dim size() const { return product(shape()); }
  /// The elements of a list that must have `count` of them, as Builder::to_dims gives them.
  Shape to_dims(int64_t count) const;
  /// The one element of a tensor of any rank.
  Dim to_dim() const;

  /// Scalars of this tensor's element type.
  Var number(double value) const { return with(builder_->scalar(dtype(), value)); }
  Var number(const Dim& value) const { return with(builder_->from_dim(value)).cast(dtype()); }

  /// Calls an operator with this as its first argument.
  Var call(std::string_view op, Values others = {}, Attrs attrs = {}) const;
  Var cast(DType dtype) const { return with(core::cast(*builder_, value_, dtype)); }
  /// In float32, if it is a 16-bit float.
  Var widened() const;

  Var reshape(const Shape& shape) const;
  /// The one element of a tensor of any rank, as a scalar.
  Var scalar() const { return reshape({}); }
  Var flattened() const { return reshape({size()}); }
  /// Adds an axis of length 1, at `axis` of the result.
  Var unsqueeze(int64_t axis) const;
  Var squeeze(int64_t axis) const;
  /// A vector, shaped to broadcast along `axis` of a tensor of rank `rank`.
  Var along(int axis, int rank) const;
  Var broadcast_to(const Shape& shape) const;
  Var transpose(const Axes& axes) const;
  Var move_axis(int64_t from, int64_t to) const;
  /// The caller keeps the part in range.
  Var slice(int64_t axis, const Dim& begin, const Dim& length) const;
  /// One slice along `axis`, without that axis.
  Var pick(int64_t axis, const Dim& index) const { return slice(axis, index, 1).squeeze(axis); }
  Var reverse(int64_t axis) const;
  Var take(Var indices, int64_t axis, std::string_view mode = "check") const;
  Var reduce(std::string_view kind, Axes axes, bool keep_axes = true) const;

 private:
  Builder* builder_ = nullptr;
  Value value_;
};

using Vars = std::vector<Var>;

Values to_values(const Vars& vars);
Vars to_vars(Builder& b, const Values& values);

Var operator-(Var x);
Var operator+(Var a, Var b);
Var operator-(Var a, Var b);
Var operator*(Var a, Var b);
Var operator/(Var a, Var b);
Var operator+(Var a, double b);
Var operator*(Var a, double b);
Var operator<(Var a, Var b);
Var where(Var condition, Var then, Var otherwise);
Var maximum(Var a, Var b);
Var minimum(Var a, Var b);
Var concat(const Vars& parts, int64_t axis);
/// As NumPy's, for vectors too. The result has the left operand's type by default.
Var matmul(Var left, Var right, std::optional<DType> dtype = {});
Var iota(Builder& b, const Dim& length);
Var full(Builder& b, DType dtype, const Shape& shape, double value);
/// A float32 vector.
Var float_vector(Builder& b, const std::vector<double>& values);

}  // namespace relay::compiler
