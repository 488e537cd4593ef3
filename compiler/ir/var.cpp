#include "compiler/ir/var.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/op.h"

namespace relay::compiler {
namespace {

Axes axes_in_order(int rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace

int Var::axis(int64_t axis) const { return normalize_axis(axis, rank()); }

Shape Var::to_dims(int64_t count) const {
  builder_->require(equal(size(), count), "needs a list of {}, but its shape is {}", count, shape());
  return builder_->to_dims(size().is_constant() ? *this : reshape({count}));
}

Dim Var::to_dim() const { return builder_->to_dim(scalar()); }

Var Var::call(std::string_view op, Values others, Attrs attrs) const {
  others.insert(others.begin(), value_);
  return with(builder_->call(op, std::move(others), std::move(attrs)));
}

Var Var::widened() const { return cast(compiler::widened(dtype())); }

Var Var::reshape(const Shape& shape) const {
  return shape == this->shape() ? *this : with(core::reshape(*builder_, value_, shape));
}

Var Var::unsqueeze(int64_t axis) const {
  Shape result = shape();
  result.insert(result.begin() + normalize_axis(axis, rank() + 1), 1);
  return reshape(result);
}

Var Var::squeeze(int64_t axis) const {
  Shape result = shape();
  result.erase(result.begin() + this->axis(axis));
  return reshape(result);
}

Var Var::along(int axis, int rank) const {
  Shape result(rank - normalize_axis(axis, rank), 1);
  result.front() = size();
  return reshape(result);
}

Var Var::broadcast_to(const Shape& shape) const {
  return shape == this->shape() ? *this : with(core::broadcast_to(*builder_, value_, shape));
}

Var Var::transpose(const Axes& axes) const {
  return axes == axes_in_order(rank()) ? *this : with(core::transpose(*builder_, value_, axes));
}

Var Var::move_axis(int64_t from, int64_t to) const {
  Axes axes = axes_in_order(rank());
  axes.erase(axes.begin() + axis(from));
  axes.insert(axes.begin() + axis(to), axis(from));
  return transpose(axes);
}

Var Var::slice(int64_t axis, const Dim& begin, const Dim& length) const {
  if (begin == 0 && length == dim(axis)) return *this;
  return with(core::slice_axis(*builder_, value_, this->axis(axis), begin, length));
}

Var Var::reverse(int64_t axis) const {
  Shape begin(rank(), 0);
  Shape step(rank(), 1);
  begin[this->axis(axis)] = dim(axis) - 1;
  step[this->axis(axis)] = -1;
  return with(core::slice(*builder_, value_, begin, step, shape()));
}

Var Var::take(Var indices, int64_t axis, std::string_view mode) const {
  return with(core::take(*builder_, value_, indices, this->axis(axis), mode));
}

Var Var::reduce(std::string_view kind, Axes axes, bool keep_axes) const {
  if (axes.empty()) return *this;
  for (int64_t& entry : axes) entry = axis(entry);
  return with(core::reduce(*builder_, value_, kind, axes, keep_axes));
}

Values to_values(const Vars& vars) { return {vars.begin(), vars.end()}; }

Vars to_vars(Builder& b, const Values& values) {
  Vars vars;
  for (const Value value : values) vars.emplace_back(b, value);
  return vars;
}

Var operator-(Var x) { return x.call("negative"); }
Var operator+(Var a, Var b) { return a.call("add", {b}); }
Var operator-(Var a, Var b) { return a.call("subtract", {b}); }
Var operator*(Var a, Var b) { return a.call("multiply", {b}); }
Var operator/(Var a, Var b) { return a.call("divide", {b}); }
Var operator+(Var a, double b) { return a + a.number(b); }
Var operator*(Var a, double b) { return b == 1 ? a : a * a.number(b); }
Var operator<(Var a, Var b) { return a.call("less", {b}); }
Var where(Var condition, Var then, Var otherwise) { return condition.call("where", {then, otherwise}); }
Var maximum(Var a, Var b) { return a.call("maximum", {b}); }
Var minimum(Var a, Var b) { return a.call("minimum", {b}); }

Var concat(const Vars& parts, int64_t axis) {
  if (parts.empty()) fail_shapes("cannot concatenate no tensors");
  const Var first = parts.front();
  const int along = first.axis(axis);
  return parts.size() == 1 ? first : first.with(core::concat(first.builder(), to_values(parts), along));
}

Var matmul(Var left, Var right, std::optional<DType> dtype) {
  if (left.rank() == 0 || right.rank() == 0) fail_shapes("cannot multiply a scalar as a matrix");
  if (right.rank() == 1) return matmul(left, right.unsqueeze(1), dtype).squeeze(-1);
  if (left.rank() == 1) return matmul(left.unsqueeze(0), right, dtype).squeeze(-2);
  return left.with(core::matmul(left.builder(), left, right, dtype.value_or(left.dtype())));
}

Var iota(Builder& b, const Dim& length) { return {b, core::iota(b, length)}; }

Var full(Builder& b, DType dtype, const Shape& shape, double value) {
  return {b, core::full(b, dtype, shape, value)};
}

Var float_vector(Builder& b, const std::vector<double>& values) {
  const std::vector<float> narrow(values.begin(), values.end());
  const int64_t length = std::ssize(narrow);
  return {b, b.constant(NDArray::copy_of(DType::Float32, {&length, 1}, narrow.data()))};
}

}  // namespace relay::compiler
