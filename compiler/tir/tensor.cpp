#include "compiler/tir/tensor.h"

#include "runtime/error.h"

namespace relay::compiler {
namespace {

Expr reduce_from(Reduction reduction, std::span<const Dim> extents, Indices& indices,
                 const std::function<Expr(const Indices&)>& body) {
  if (extents.empty()) return body(indices);
  return reduce(reduction, extents[0], [&](const Expr& index) {
    indices.push_back(index);
    return reduce_from(reduction, extents.subspan(1), indices, body);
  });
}

/// The index, for where `condition` holds.
Expr given(const Expr& index, const Dim& condition) {
  const Dim* dim = index.as_dim();
  if (dim == nullptr || condition.atom() == nullptr) return index;
  std::vector<Term> terms(dim->terms().begin(), dim->terms().end());
  for (Term& term : terms) {
    std::erase_if(term.factors, [&](const AtomRef& factor) {
      return factor->fingerprint == condition.atom()->fingerprint;
    });
  }
  return Dim::from_terms(dim->constant_term(), std::move(terms));
}

}  // namespace

Tensor Tensor::buffer(int slot, DType dtype, Shape shape) {
  return {dtype, std::move(shape), [=](const Indices& indices) { return Expr::load(dtype, slot, indices); }};
}

Expr Tensor::at(const Indices& indices) const {
  ensure(indices.size() == shape.size(), "a tensor is read with the wrong number of indices");
  Indices wide;
  wide.reserve(indices.size());
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    // The only index in range is 0, but one that comes from data may carry a check.
    const bool only_zero = shape[axis] == 1 && indices[axis].as_dim() != nullptr;
    wide.push_back(only_zero ? Expr(0) : cast(DType::Int64, indices[axis]));
  }
  return cast(dtype, element(wide));
}

Expr Tensor::flat(const Expr& offset) const { return at(unflatten(offset, shape)); }

Expr Tensor::broadcast_at(const Indices& indices, std::span<const Dim> result) const {
  const size_t skipped = result.size() - shape.size();
  Indices own;
  own.reserve(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr& index = indices[skipped + axis];
    if (shape[axis] == result[skipped + axis]) {
      own.push_back(index);
    } else {
      // One atom. "Not equal to 1" is a difference, and a chain of n broadcasts would multiply out to 2^n
      // terms. Where this axis is longer than 1 so is the result's, so only the innermost test is kept.
      own.push_back(shape[axis] == 1 ? Expr(0)
                                     : given(index, result[skipped + axis] > 1) * (shape[axis] > 1));
    }
  }
  return at(own);
}

Shape index_symbols(std::span<const Dim> shape) {
  Shape symbols;
  symbols.reserve(shape.size());
  for (const Dim& extent : shape) symbols.push_back(Dim::index(extent));
  return symbols;
}

Indices to_indices(std::span<const Dim> dims) { return {dims.begin(), dims.end()}; }

Indices with_index(Indices indices, int axis, const Expr& index) {
  indices[axis] = index;
  return indices;
}

Expr reduce_box(Reduction reduction, std::span<const Dim> extents,
                const std::function<Expr(const Indices&)>& body) {
  Indices indices;
  return reduce_from(reduction, extents, indices, body);
}

Expr flat_offset(std::span<const Expr> indices, std::span<const Dim> shape) {
  // Symbolic indices are summed apart from those that come from data, so that their strides stay visible.
  Shape symbolic(shape.size());
  Expr from_data = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr index = cast(DType::Int64, indices[axis]);
    if (const Dim* dim = index.as_dim()) {
      symbolic[axis] = *dim;
    } else {
      from_data = from_data + index * product(shape.subspan(axis + 1));
    }
  }
  return from_data + linearize(symbolic, shape);
}

std::vector<Expr> unflatten(const Expr& offset, std::span<const Dim> shape) {
  Expr rest = cast(DType::Int64, offset);
  if (const Dim* dim = rest.as_dim()) return to_indices(delinearize(*dim, shape));
  Indices indices(shape.size(), Expr(0));
  size_t first = 0;
  while (first + 1 < shape.size() && shape[first] == 1) ++first;
  for (size_t axis = shape.size(); axis-- > first + 1;) {
    if (shape[axis] == 1) continue;
    indices[axis] = rest % shape[axis];
    rest = rest / shape[axis];
  }
  if (!shape.empty()) indices[first] = rest;
  return indices;
}

}  // namespace relay::compiler
