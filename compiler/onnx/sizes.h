#pragma once

// Rules on sizes and axes that may be known only at run time. They fold away when these are constants.

#include "compiler/ir/var.h"

namespace relay::compiler::onnx {

/// Checks that `value` is not negative, and gives it in a form that shows so.
Dim as_size(Builder& b, const Dim& value);
Shape as_sizes(Builder& b, Shape values);

/// Whether `value` is arithmetic on the lengths of axes, as opposed to a number that a tensor holds.
bool is_made_of_sizes(const Dim& value);

/// The number of elements of a short list. If only the run knows it, the node is converted for each number.
int64_t list_length(Var list);
/// The elements of a short list, as Builder::to_dims gives them.
inline Shape list_entries(Var list) { return list.to_dims(list_length(list)); }

/// The axes from `begin` up to `end`. Throws an Error if there are too few.
Shape sub_shape(const Shape& shape, int begin, int end);

/// Some of a tensor's axes. Only their number need be known.
class AxisSet {
 public:
  AxisSet(Builder& b, const Shape& axes, int rank);

  int size() const { return static_cast<int>(axes_.size()); }
  /// The axes in rising order, each once, if all are known.
  std::optional<std::vector<int64_t>> known() const;
  Dim contains(int axis) const;
  /// `others`, with `values[i]` in place of the entry at the set's axis number i.
  Shape scatter(const Shape& values, Shape others) const;
  /// The entries at the set's axes.
  Shape gather(const Shape& shape) const;
  /// `shape` without the set's axes.
  Shape removed_from(const Shape& shape) const;
  /// `shape` with a 1 at each of the set's axes, which are those of the result.
  Shape inserted_into(const Shape& shape) const;

 private:
  void require_distinct() const;

  Builder& b_;
  Shape axes_;
  int rank_;
};

/// The entry of `shape` at `index`, which is in range.
Dim entry_at(const Shape& shape, const Dim& index);

/// (the product of the axes before `axis`, its length, the product of those after it).
Shape around_axis(const Shape& shape, const Dim& axis);

}  // namespace relay::compiler::onnx
