#include "compiler/onnx/concatenate.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/walk.h"

namespace relay::compiler::onnx {
namespace {

/// The result's length on `other`, which is not the axis of the join: that of the first part that is not
/// empty.
Dim common_length(const Vars& parts, int axis, int other) {
  const auto filled = std::ranges::find_if(parts, [&](Var part) { return provably(part.dim(axis) > 0); });
  if (filled != parts.end()) return filled->dim(other);
  Dim length = parts.front().dim(other);
  for (const Var part : parts | std::views::reverse)
    length = select(part.dim(axis) > 0, part.dim(other), length);
  return parts.front().builder().named(length);
}

/// The part in `shape`, which is its own unless both are empty.
Var fitted(Var part, const Shape& shape) {
  Builder& b = part.builder();
  const Binding* made = b.definition(part);
  const bool is_computed =
      made != nullptr && made->as<node::OpCall>() != nullptr && as_op(*made, CoreOp::Reshape) == nullptr;
  // A slice fuses with what computes the part. A reshape leaves a stored one free to grow in place.
  if (shape == part.shape() || !is_computed || same_shape(shape, part.shape()) == 0)
    return part.reshape(shape);
  return part.with(core::slice(b, part, Shape(shape.size(), 0), Shape(shape.size(), 1), shape));
}

}  // namespace

Var concat_skipping_empty(const NodeCall& call, Vars parts, int64_t axis) {
  // PyTorch's exporter leaves in the empty vector that `torch.cat` skips, whatever the rank of the others.
  const auto is_placeholder = [](Var part) { return part.shape() == Shape{0}; };
  if (!std::ranges::all_of(parts, is_placeholder)) std::erase_if(parts, is_placeholder);
  if (parts.empty() || std::ranges::count(parts, parts.front().rank(), &Var::rank) != std::ssize(parts))
    return concat(parts, axis);

  const Var first = parts.front();
  const int along = first.axis(axis);
  std::erase_if(parts, [&](Var part) { return part.dim(along) == 0 && part.dtype() == first.dtype(); });
  if (parts.empty()) return first;

  const auto is_filled = [&](Var part) { return provably(part.dim(along) > 0); };
  const auto fits = [&](Var part, const Shape& shape) {
    return same_shape(part.shape(), with_length(shape, along, part.dim(along)));
  };
  Dim all_fit = 1;
  for (const Var part : parts) all_fit = all_fit && fits(part, parts.front().shape());
  if (provably(all_fit) || (std::ranges::none_of(parts, is_filled) && call.presume(all_fit)))
    return concat(parts, along);

  Shape shape = parts.front().shape();
  for (int other = 0; other < std::ssize(shape); ++other) {
    if (other != along) shape[other] = common_length(parts, along, other);
  }
  const Shape front = parts.front().shape();
  for (Var& part : parts) {
    if (is_filled(part)) continue;
    call.b.require(fits(part, shape) || equal(part.dim(along), 0),
                   "cannot join {} with {} along axis {}\nthe other sizes must be equal",
                   part.shape() == front ? parts.back().shape() : front, part.shape(), along);
    part = fitted(part, with_length(shape, along, part.dim(along)));
  }
  return concat(parts, along);
}

}  // namespace relay::compiler::onnx
