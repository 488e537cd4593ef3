// The core operators that move elements, or make them from indices.

#include <algorithm>

#include "compiler/ir/op.h"

namespace relay::compiler {
namespace {

/// No axis is longer, and sums of a few such numbers do not overflow.
constexpr int64_t kMaxPadding = int64_t{1} << 59;
/// The rule of core.dims is as deep as its list is long.
constexpr size_t kMaxDims = 1024;

Shape dims_per_axis(const TensorCall& call, std::string_view name) {
  Shape dims = call.attrs.dims(name);
  if (dims.size() != call.inputs[0].shape.size()) {
    fail_shapes("needs an entry of {} for each of {} axes, not {}", name, call.inputs[0].rank(), dims.size());
  }
  return dims;
}

Tensor reshape(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Shape shape = call.attrs.dims("shape");
  call.require(equal(product(shape), x.size()),
               "cannot reshape {} to {}\nthe first has {} elements, the second {}", x.shape, shape, x.size(),
               product(shape));
  // Axes that both shapes start or end with keep their indices, which may come from data.
  const size_t shorter = std::min(shape.size(), x.shape.size());
  size_t head = 0;
  size_t tail = 0;
  while (head < shorter && shape[head] == x.shape[head]) ++head;
  while (head + tail < shorter && shape.rbegin()[tail] == x.shape.rbegin()[tail]) ++tail;
  return {x.dtype, shape, [=](const Indices& at) {
            const auto middle = [&](const auto& all) {
              return std::span(all).subspan(head, all.size() - head - tail);
            };
            Indices source = unflatten(flat_offset(middle(at), middle(shape)), middle(x.shape));
            source.insert(source.begin(), at.begin(), at.begin() + static_cast<ptrdiff_t>(head));
            source.insert(source.end(), at.end() - static_cast<ptrdiff_t>(tail), at.end());
            return x.at(source);
          }};
}

Tensor transpose(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const std::vector<int64_t> axes = call.attrs.integers("axes");
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes.size() != x.shape.size() || std::ranges::count(axes, axis) != 1) {
      fail_shapes("cannot reorder {} by the axes {}\neach axis must be named once", to_string(x.shape),
                  to_string(to_shape(axes)));
    }
  }
  for (const int64_t axis : axes) shape.push_back(x.shape.at(normalize_axis(axis, x.rank())));
  return {x.dtype, shape, [=](const Indices& at) {
            Indices source(at.size());
            for (size_t axis = 0; axis < at.size(); ++axis) source[axes[axis]] = at[axis];
            return x.at(source);
          }};
}

Tensor broadcast_to(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Shape shape = call.attrs.dims("shape");
  call.require(Dim(shape.size() >= x.shape.size()), "cannot broadcast {} to {}", x.shape, shape);
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    const Dim& size = x.shape[axis];
    call.require(equal(size, shape[shape.size() - x.shape.size() + axis]) || equal(size, 1),
                 "cannot broadcast {} to {}", x.shape, shape);
  }
  return {x.dtype, shape, [=](const Indices& at) { return x.broadcast_at(at, shape); }};
}

Tensor slice(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Shape begin = dims_per_axis(call, "begin");
  const Shape step = dims_per_axis(call, "step");
  const Shape shape = dims_per_axis(call, "shape");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    // A run-time check would only repeat the caller's clamping, so only what is provably wrong is refused.
    // check_written_slices covers the calls that a model spells out.
    const Dim last = begin[axis] + (shape[axis] - 1) * step[axis];
    // A step that long could make `last` wrap back into the axis.
    const bool oversteps =
        provably(shape[axis] > 1) && provably(step[axis] >= x.shape[axis] || step[axis] <= -x.shape[axis]);
    if (oversteps || (provably(shape[axis] > 0) &&
                      provably(min(begin[axis], last) < 0 || max(begin[axis], last) >= x.shape[axis]))) {
      call.require(equal(product(shape), 0), "cannot take {} from {} of {}", shape, begin, x.shape);
    }
  }
  return {x.dtype, shape, [=](Indices at) {
            for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = at[axis] * step[axis] + begin[axis];
            return x.at(at);
          }};
}

/// Halves the parts at each test, so that the expression is shallow however many there are.
Expr concat_element(std::span<const Tensor> parts, std::span<const Dim> starts, int axis, const Indices& at) {
  if (parts.size() == 1) return parts[0].at(with_index(at, axis, at[axis] - starts[0]));
  const size_t half = parts.size() / 2;
  const auto first = [&] { return concat_element(parts.first(half), starts, axis, at); };
  const auto second = [&] { return concat_element(parts.subspan(half), starts.subspan(half), axis, at); };
  const Expr in_first = at[axis] < starts[half];
  if (in_first.is_constant()) return in_first->dim == 1 ? first() : second();
  const Expr then = first();
  return guard(in_first, then, second());
}

Tensor concat(TensorCall& call) {
  const Tensor& first = call.inputs[0];
  const int axis = normalize_axis(call.attrs.integer("axis"), first.rank());
  Shape shape = first.shape;
  std::vector<Tensor> parts;
  // The lengths are added up at once, since each partial sum of unknown ones is longer than the last.
  int64_t known_length = 0;
  std::vector<Term> unknown_length;
  for (const Tensor& part : call.inputs) {
    if (part.dtype != first.dtype || part.rank() != first.rank()) {
      fail_shapes("cannot join {} with {}", to_string(TensorType{first.dtype, first.shape}),
                  to_string(TensorType{part.dtype, part.shape}));
    }
    for (int other = 0; other < first.rank(); ++other) {
      if (other == axis) continue;
      call.require(equal(part.shape[other], shape[other]),
                   "cannot join {} with {} along axis {}\nthe other sizes must be equal", first.shape,
                   part.shape, axis);
      if (part.shape[other].is_constant()) shape[other] = part.shape[other];
    }
    if (part.shape[axis] == 0) continue;
    parts.push_back(part);
    known_length = Dim(known_length).plus_constant(part.shape[axis].constant_term()).constant_term();
    std::ranges::copy(part.shape[axis].terms(), std::back_inserter(unknown_length));
  }
  shape[axis] = Dim::from_terms(known_length, std::move(unknown_length));
  const DType dtype = first.dtype;
  return {dtype, shape, [=](const Indices& at) {
            Shape starts = {0};
            for (const Tensor& part : parts) starts.push_back(starts.back() + part.shape[axis]);
            return parts.empty() ? Expr::integer(dtype, 0) : concat_element(parts, starts, axis, at);
          }};
}

enum class PadMode : uint8_t { Constant, Edge, Reflect, Symmetric, Wrap };

/// Where a padded position, which may be outside 0 to `length` - 1, reads from.
Expr padding_source(PadMode mode, const Expr& position, const Dim& length, const Dim& reach) {
  if (mode == PadMode::Edge) return clamp(position, 0, length - 1);
  if (mode == PadMode::Wrap) return floor_mod(position, length);
  const Dim repeat = mode == PadMode::Symmetric ? 1 : 0;
  const Dim period = 2 * (length - 1 + repeat);
  const Expr folded = provably(reach < length + repeat) ? max(position, -position - repeat)
                                                        : floor_mod(position, max(period, 1));
  return min(folded, period - repeat - folded);
}

Tensor pad(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor fill = call.inputs[1];
  const Shape before = dims_per_axis(call, "before");
  const Shape after = dims_per_axis(call, "after");
  const auto mode =
      static_cast<PadMode>(call.attrs.choice("mode", {"constant", "edge", "reflect", "symmetric", "wrap"}));
  if (fill.rank() != 0 || fill.dtype != x.dtype) fail("needs a scalar {} to pad with", to_string(x.dtype));
  for (const Shape& side : {before, after}) expect_between(side, -kMaxPadding, kMaxPadding, "padding");
  Shape shape = x.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = before[axis] + shape[axis] + after[axis];
    if (mode == PadMode::Constant) continue;
    call.require(x.shape[axis] > 0 || equal(shape[axis], 0), "cannot repeat the edge of the empty tensor {}",
                 x.shape);
  }
  return {x.dtype, shape, [=](Indices at) {
            Expr inside = true;
            for (size_t axis = 0; axis < at.size(); ++axis) {
              at[axis] = at[axis] - before[axis];
              const Dim reach = max(before[axis], after[axis]);
              if (provably(reach <= 0)) continue;
              if (mode == PadMode::Constant) {
                inside = inside && at[axis] >= 0 && at[axis] < x.shape[axis];
              } else {
                // Saying so for the inside lets it be a plain copy.
                at[axis] = select(at[axis] >= 0 && at[axis] < x.shape[axis], at[axis],
                                  padding_source(mode, at[axis], x.shape[axis], reach));
              }
            }
            const Expr element = x.at(at);
            return mode == PadMode::Constant ? guard(inside, element, fill()) : element;
          }};
}

Tensor take(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor indices = call.inputs[1];
  const int axis = normalize_axis(call.attrs.integer("axis"), x.rank());
  const int mode = call.attrs.choice("mode", {"clip", "wrap", "check"});
  if (!is_integer(indices.dtype)) fail("needs integer indices, not {}", to_string(indices.dtype));
  const Dim length = x.shape[axis];
  Shape shape = x.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  if (mode != 2)
    call.require(length > 0 || equal(product(shape), 0), "cannot take from an empty axis of {}", x.shape);
  return {x.dtype, shape, [=](Indices at) {
            const auto first = at.begin() + axis;
            const auto last = first + indices.rank();
            Expr index = indices.at({first, last});
            if (indices.dtype == DType::UInt64)
              index = mode == 1 ? index % cast(DType::UInt64, length) : min(index, INT64_MAX);
            index = cast(DType::Int64, index);
            if (mode == 2) {
              index = checked_index(select(index < 0, index + length, index), length,
                                    "an index is out of range", index);
            } else {
              index = mode == 0 ? clamp(index, 0, length - 1) : floor_mod(index, length);
            }
            at.insert(at.erase(first, last), index);
            return x.at(at);
          }};
}

/// A list of sizes gives a vector, and one alone a scalar.
Tensor dims(TensorCall& call) {
  const Shape values = call.attrs.dims("values");
  if (values.size() > kMaxDims) fail("cannot list more than {} sizes", kMaxDims);
  if (!std::holds_alternative<Attr::List>(call.attrs.get("values").value)) {
    return {DType::Int64, {}, [value = call.attrs.dim("values")](const Indices&) { return Expr(value); }};
  }
  return {DType::Int64, {values.size()}, [=](const Indices& at) {
            Expr element = values.empty() ? Dim(0) : values[0];
            for (size_t i = 1; i < values.size(); ++i) element = select(at[0] == i, values[i], element);
            return element;
          }};
}

template <typename Element>
void transpose_matrix(const NDArray& matrix, NDArray& result) {
  // A strip's lines stay in cache while its columns are read.
  constexpr int64_t kStripRows = 32;
  const int64_t rows = matrix.shape()[0];
  const int64_t columns = matrix.shape()[1];
  const Element* from = matrix.data_as<Element>();
  Element* to = result.data_as<Element>();
  for (int64_t first = 0; first < rows; first += kStripRows) {
    const int64_t end = std::min(first + kStripRows, rows);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first; row < end; ++row) to[column * rows + row] = from[row * columns + column];
    }
  }
}

/// Most of a language model is matrices that are transposed as it is compiled.
bool evaluate_transpose(std::span<const NDArray> inputs, const Attrs& attrs, NDArray& result) {
  if (attrs.integers("axes") != std::vector<int64_t>{1, 0}) return false;
  switch (size_of(result.dtype())) {
    case 1: transpose_matrix<uint8_t>(inputs[0], result); return true;
    case 2: transpose_matrix<uint16_t>(inputs[0], result); return true;
    case 4: transpose_matrix<uint32_t>(inputs[0], result); return true;
    default: return false;
  }
}

}  // namespace

void define_core_movement_ops(OpTable& ops) {
  ops.add("core.reshape", 1)
      .describes("data", "Gives the same elements in `shape`, whose entries are all plain lengths.")
      .attr("shape")
      .computes(reshape);
  ops.add("core.transpose", 1)
      .describes("data", "Reorders the axes, so that axis i of the result is axis `axes[i]` of `data`.")
      .attr("axes")
      .computes(transpose)
      .evaluates(evaluate_transpose);
  ops.add("core.broadcast", 1)
      .describes("data", "Broadcasts `data` to `shape`.")
      .attr("shape")
      .computes(broadcast_to);
  ops.add("core.slice", 1)
      .describes("data",
                 "Takes `shape[i]` elements along each axis i, from `begin[i]` in steps of `step[i]`.")
      .attr("begin")
      .attr("step")
      .attr("shape")
      .computes(slice);
  ops.add("core.concat", 1, kVariadic)
      .describes("tensors...", "Joins the tensors along `axis`.")
      .attr("axis")
      .computes(concat);
  ops.add("core.pad", 2)
      .describes("data, fill",
                 "Pads each axis by `before` and `after`, in the mode \"constant\", \"edge\", \"reflect\", "
                 "\"symmetric\" or \"wrap\".")
      .attr("before")
      .attr("after")
      .attr("mode")
      .computes(pad);
  ops.add("core.take", 2)
      .describes("data, indices",
                 "Replaces `axis` by the slices that `indices` names; the mode for an index out of range is "
                 "\"clip\", \"wrap\" or \"check\".")
      .attr("axis")
      .attr("mode")
      .computes(take);
  ops.add("core.dims", 0)
      .describes("", "Gives a list of sizes as an int64 vector, or one size as a scalar.")
      .attr("values")
      .computes(dims);
  ops.add("core.iota", 0)
      .describes("", "Gives the int64 vector 0, 1, ..., `length` - 1.")
      .attr("length")
      .computes([](TensorCall& call) {
        return Tensor{DType::Int64, {call.attrs.dim("length")}, [](const Indices& at) { return at[0]; }};
      });
  ops.add("cast", 1)
      .describes("data",
                 "Converts each element to `dtype`; a float that becomes an integer loses its fraction.")
      .attr("dtype")
      .elementwise(Operands::Any,
                   [](Scalars x, const Attrs& attrs) { return cast(attrs.dtype("dtype"), x[0]); });
}

}  // namespace relay::compiler
