// Operators that give the same elements another shape or order of axes.

#include <algorithm>

#include "compiler/ops/common.h"
#include "compiler/ops/movement/inferred_length.h"
#include "compiler/support/limits.h"

namespace relay::compiler {
namespace {

// The entries of `newshape` that are no lengths.
constexpr int64_t kCopy = 0;
constexpr int64_t kInfer = -1;
constexpr int64_t kCopyRest = -2;
constexpr int64_t kMergeTwo = -3;
constexpr int64_t kSplitInTwo = -4;

/// shape[axis], or -1 if there is no such axis.
Dim length_at(const Shape& shape, const Dim& axis) {
  Dim length = -1;
  for (size_t i = 0; i < shape.size(); ++i) length = select(equal(axis, i), shape[i], length);
  return length;
}

/// Whether an entry was computed from the lengths of axes. It then means a length, even when it is 0.
bool is_computed_length(const Dim& entry) {
  if (entry.is_constant()) return false;
  if (provably(entry >= 0)) return true;
  if (entry.atom() != nullptr && entry.atom()->kind == AtomKind::Select) return false;
  Shape symbols;
  collect_symbols(entry, symbols);
  return std::ranges::all_of(symbols, [](const Dim& symbol) { return provably(symbol >= 0); });
}

/// Follows the entries of `newshape`, which may be known only at run time, along the input's axes.
class ShapeResolver {
 public:
  ShapeResolver(Shape input, bool allow_zero) : input_(std::move(input)), allow_zero_(allow_zero) {}

  void read(const Shape& entries) {
    for (size_t i = 0; i < entries.size(); ++i) {
      if (entries[i] == kCopyRest) {
        copy_rest();
      } else if (entries[i] == kSplitInTwo) {
        if (i + 2 >= entries.size()) fail("needs two entries after -4 in {}", to_string(entries));
        split(entries[i + 1], entries[i + 2]);
        i += 2;
      } else {
        read_one(entries[i]);
      }
    }
  }

  Shape lengths() const {
    Shape given;
    for (size_t i = 0; i < lengths_.size(); ++i) {
      if (!provably(inferred_[i])) given.push_back(select(inferred_[i], 1, lengths_[i]));
    }
    const Dim missing = inferred_length(input_, given);
    Shape result;
    for (size_t i = 0; i < lengths_.size(); ++i) result.push_back(select(inferred_[i], missing, lengths_[i]));
    return result;
  }

  Dim infers_at_most_one() const {
    Dim count = 0;
    for (const Dim& inferred : inferred_) count = count + inferred;
    return count <= 1;
  }

 private:
  void add(const Dim& length, const Dim& inferred = 0) {
    lengths_.push_back(length);
    expect_possible_rank(lengths_.size());
    inferred_.push_back(inferred);
  }

  void read_one(const Dim& entry) {
    const Dim current = length_at(input_, axis_);
    axis_ = axis_ + 1;
    if (is_computed_length(entry) || (entry == current && !entry.is_constant())) {
      add(entry);
      return;
    }
    const Dim merges = equal(entry, kMergeTwo);
    const Dim next = length_at(input_, axis_);
    const Dim merged = select(next < 0, -1, current * next);
    const Dim plain = allow_zero_ ? entry : select(equal(entry, kCopy), current, entry);
    add(select(merges, merged, plain), equal(entry, kInfer));
    axis_ = axis_ + merges;
  }

  void copy_rest() {
    for (int64_t axis = fixed_length(axis_, "the entries before -2"); axis < std::ssize(input_); ++axis) {
      add(input_[axis]);
    }
    axis_ = input_.size();
  }

  void split(const Dim& first, const Dim& second) {
    const Dim current = length_at(input_, axis_);
    add(first == kInfer ? inferred_length({current}, {second}) : first);
    add(second == kInfer ? inferred_length({current}, {first}) : second);
    axis_ = axis_ + 1;
  }

  Shape input_;
  bool allow_zero_;
  Dim axis_ = 0;
  Shape lengths_;
  Shape inferred_;
};

Shape reversed(Shape shape) {
  std::ranges::reverse(shape);
  return shape;
}

Value reshape(Builder& b, Value x, const Shape& entries, bool allow_zero, bool from_back = false) {
  const Shape& input = b.shape(x);
  ShapeResolver resolver(from_back ? reversed(input) : input, allow_zero);
  resolver.read(from_back ? reversed(entries) : entries);
  const Shape shape = from_back ? reversed(resolver.lengths()) : resolver.lengths();
  Dim fits = resolver.infers_at_most_one() && equal(product(shape), product(input));
  for (const Dim& length : shape) fits = fits && length >= 0;
  b.require(fits, "cannot give a tensor of shape {} the shape {}", input, entries);
  return core::reshape(b, x, shape);
}

Value reshape_like(Builder& b, const Values& args, const Attrs& attrs) {
  const auto bound = [&](const char* name, const Shape& shape) {
    const int64_t rank = std::ssize(shape);
    const int64_t given = attrs.has(name) ? attrs.integer(name) : rank;
    if (given < -rank || given > rank) fail("cannot take {}={} at rank {}", name, given, rank);
    return given < 0 ? given + rank : given;
  };
  const Shape& left = b.shape(args[0]);
  const Shape& right = b.shape(args[1]);
  const int64_t left_begin = bound("lhs_begin", left);
  const int64_t left_end = bound("lhs_end", left);
  const int64_t right_begin = bound("rhs_begin", right);
  const int64_t right_end = bound("rhs_end", right);
  if (left_begin > left_end || right_begin > right_end)
    fail("needs each range of axes to end after it begins");
  return reshape(b, args[0],
                 joined(part(left, 0, left_begin), part(right, right_begin, right_end), part(left, left_end)),
                 true);
}

Value expand_dims(Builder& b, Value x, const Dim& given_axis, int64_t count) {
  if (count < 0 || count > kMaxRank) fail("cannot add {} axes", count);
  const Dim axis = normalize_axis(b, given_axis, b.rank(x) + 1);
  Shape shape;
  for (int64_t i = 0; i < b.rank(x) + count; ++i) {
    const Dim after = i < count ? Dim(1) : select(axis + count <= i, b.shape(x)[i - count], 1);
    shape.push_back(i < b.rank(x) ? select(axis > i, b.shape(x)[i], after) : after);
  }
  return core::reshape(b, x, shape);
}

Value squeeze_all(Builder& b, Value x) {
  Shape shape;
  for (const Dim& length : b.shape(x)) {
    if (length == 1) continue;
    b.require(!equal(length, 1), "needs `axis` to squeeze a length that is known only at run time, in {}",
              b.shape(x));
    shape.push_back(length);
  }
  return core::reshape(b, x, shape);
}

Value squeeze(Builder& b, Value x, const Shape& axes) {
  const Shape& input = b.shape(x);
  if (axes.size() > input.size()) fail("cannot remove {} axes from {}", axes.size(), to_string(input));
  Shape shape(input.size() - axes.size(), 0);
  Dim kept = 0;
  Dim fits = 1;
  for (size_t i = 0; i < input.size(); ++i) {
    Dim removed = 0;
    for (const Dim& axis : axes) removed = removed || equal(normalize_axis(b, axis, b.rank(x)), i);
    fits = fits && (!removed || equal(input[i], 1));
    for (size_t j = 0; j < shape.size(); ++j)
      shape[j] = select(!removed && equal(kept, j), input[i], shape[j]);
    kept = kept + !removed;
  }
  b.require(fits && equal(kept, shape.size()),
            "cannot remove axes {} from {}: they must differ and have length 1", axes, input);
  return core::reshape(b, x, shape);
}

Value transpose(Builder& b, const Values& args, const Attrs& attrs) {
  const int rank = b.rank(args[0]);
  core::Axes axes = normalize_axes(attrs.integers("axes"), rank);
  if (axes.empty()) {
    axes = axis_range(0, rank);
    std::ranges::reverse(axes);
  }
  if (std::ssize(axes) != rank)
    fail("needs {} axes for {}, not {}", rank, to_string(b.shape(args[0])), axes.size());
  return core::transpose(b, args[0], axes);
}

}  // namespace

void define_reshape_ops(OpTable& ops) {
  ops.add("reshape", 1)
      .describes("data",
                 "Gives the same elements in `newshape`, where -1 is inferred, -2 copies the remaining "
                 "lengths, -3 merges two axes, and -4 splits one into the next two entries.")
      .warns("An entry of 0 copies the length of the input's axis, unless `allowzero` is set.")
      .attr("newshape")
      .attr("allowzero", 0)
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return reshape(b, args[0], attrs.dims("newshape"), attrs.flag("allowzero"));
      });
  ops.add("dyn.reshape", 2)
      .describes("data, newshape", "As `reshape`, with the entries in an integer vector.")
      .attr("newshape", std::nullopt)
      .attr("allowzero", 0)
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return reshape(b, args[0], b.to_dims(args[1]), attrs.flag("allowzero"));
      });
  ops.add("contrib_reverse_reshape", 1)
      .describes("data",
                 "As `reshape`, but matches the special entries to the axes from the last one backwards.")
      .attr("newshape")
      .attr("allowzero", 0)
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return reshape(b, args[0], attrs.dims("newshape"), attrs.flag("allowzero"), true);
      });
  ops.add("reshape_like", 2)
      .describes("data, like",
                 "Reshapes the axes of `data` from `lhs_begin` up to `lhs_end` into those of `like` from "
                 "`rhs_begin` up to `rhs_end`, which by default are all of them.")
      .attr("lhs_begin", 0)
      .attr("lhs_end", std::nullopt)
      .attr("rhs_begin", 0)
      .attr("rhs_end", std::nullopt)
      .decomposes(reshape_like);
  ops.add("nn.batch_flatten", 1)
      .describes("data", "Merges all the axes after the first into one.")
      .decomposes([](Builder& b, const Values& args, const Attrs&) {
        const Shape& shape = b.shape(args[0]);
        expect_min_rank(shape, 1, "data");
        return core::reshape(b, args[0], {shape[0], product(part(shape, 1))});
      });

  ops.add("expand_dims", 1)
      .describes("data", "Inserts `num_newaxis` axes of length 1 at `axis`.")
      .attr("axis")
      .attr("num_newaxis", 1)
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return expand_dims(b, args[0], attrs.dim("axis"), attrs.integer("num_newaxis"));
      });
  ops.add("dyn.expand_dims", 2)
      .describes("data, axis", "As `expand_dims`, with the axis in an integer scalar.")
      .attr("num_newaxis", 1)
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return expand_dims(b, args[0], b.to_dim(args[1]), attrs.integer("num_newaxis"));
      });
  ops.add("squeeze", 1)
      .describes("data",
                 "Removes the axes in `axis`, which must have length 1, or by default all those of length 1.")
      .warns("Without `axis`, an axis of unknown length stays, and the run fails if its length is 1.")
      .attr("axis", std::nullopt)
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return attrs.has("axis") ? squeeze(b, args[0], attrs.dims("axis")) : squeeze_all(b, args[0]);
      });
  ops.add("dyn.squeeze", 2)
      .describes("data, axes", "As `squeeze`, with the axes in an integer vector.")
      .attr("axis", std::nullopt)
      .decomposes([](Builder& b, const Values& args, const Attrs&) {
        return squeeze(b, args[0], b.to_dims(args[1]));
      });

  ops.add("transpose", 1)
      .describes("data",
                 "Reorders the axes, so that axis i of the result is axis `axes[i]` of `data`; by default it "
                 "reverses them.")
      .attr("axes", std::nullopt)
      .decomposes(transpose);
  ops.add("layout_transform", 1)
      .describes(
          "data",
          "Rearranges the axes from one layout to another, such as \"NCHW\" to \"NHWC\" or \"NCHW16c\".")
      .attr("src_layout")
      .attr("dst_layout")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return change_layout(b, args[0], attrs.text("src_layout"), attrs.text("dst_layout"));
      });
}

}  // namespace relay::compiler
