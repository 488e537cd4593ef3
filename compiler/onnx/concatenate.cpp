#include "compiler/onnx/concatenate.h"

#include <algorithm>
#include <ranges>

namespace relay::compiler::onnx {
namespace {

/// The result's length on `other`, which is not the axis of the join: that of the first part that is not
/// empty.
Dim common_length(const NodeCall& call, const Vars& parts, int axis, int other) {
  const Dim& first = parts.front().dim(other);
  Dim all_equal = 1;
  bool some_is_filled = false;
  for (const Var part : parts) {
    if (part.dim(other).is_constant() && provably(part.dim(axis) > 0)) return part.dim(other);
    all_equal = all_equal && equal(part.dim(other), first);
    some_is_filled = some_is_filled || provably(part.dim(axis) > 0);
  }
  if (some_is_filled)
    return std::ranges::find_if(parts, [&](Var part) { return provably(part.dim(axis) > 0); })->dim(other);
  if (provably(all_equal) || call.presume(all_equal)) {
    const auto fixed = std::ranges::find_if(parts, [&](Var part) { return part.dim(other).is_constant(); });
    return fixed != parts.end() ? fixed->dim(other) : first;
  }
  Dim length = first;
  for (const Var part : parts | std::views::reverse)
    length = select(part.dim(axis) > 0, part.dim(other), length);
  return call.b.named(length);
}

}  // namespace

Var concat_skipping_empty(const NodeCall& call, Vars parts, int64_t axis) {
  // PyTorch's exporter leaves in the empty vector that `torch.cat` skips, whatever the rank of the others.
  const auto is_placeholder = [](Var part) { return part.shape() == Shape{0}; };
  if (!std::ranges::all_of(parts, is_placeholder)) std::erase_if(parts, is_placeholder);
  if (parts.empty() || std::ranges::count(parts, parts.front().rank(), &Var::rank) != std::ssize(parts))
    return concat(parts, axis);

  const int along = parts.front().axis(axis);
  const auto is_empty = [&](Var part) {
    return part.dim(along) == 0 && part.dtype() == parts.front().dtype();
  };
  if (std::ranges::all_of(parts, is_empty)) return parts.front();
  Vars filled;
  std::ranges::remove_copy_if(parts, std::back_inserter(filled), is_empty);

  Shape shape = filled.front().shape();
  for (int other = 0; other < std::ssize(shape); ++other) {
    if (other != along) shape[other] = common_length(call, filled, along, other);
  }
  const Shape first = filled.front().shape();
  for (Var& part : filled) {
    shape[along] = part.dim(along);
    for (int other = 0; other < std::ssize(shape); ++other) {
      call.b.require(equal(part.dim(other), shape[other]) || equal(part.dim(along), 0),
                     "cannot join {} with {} along axis {}\nthe other sizes must be equal",
                     part.shape() == first ? shape : first, part.shape(), along);
    }
    part = part.reshape(shape);
  }
  return concat(filled, along);
}

}  // namespace relay::compiler::onnx
