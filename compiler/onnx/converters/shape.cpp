// Operators that read shapes, or move elements by a rule that does not depend on data.

#include <algorithm>
#include <climits>
#include <ranges>

#include "compiler/onnx/branches.h"
#include "compiler/onnx/concatenate.h"
#include "compiler/onnx/converter.h"
#include "compiler/onnx/reshape.h"
#include "compiler/onnx/sizes.h"

namespace relay::compiler::onnx {
namespace {

Var shape_of(const NodeCall& call) {
  const Var x = call.input(0);
  const auto clamped = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()));
  };
  const int begin = clamped(call.integer("start", 0));
  const int end = std::max(begin, clamped(call.integer("end", x.rank())));
  return call.var(call.b.from_dims(sub_shape(x.shape(), begin, end)));
}

Var flatten(const NodeCall& call) {
  const Var x = call.input(0);
  const int64_t given = call.integer("axis", 1);
  const int axis = given == x.rank() ? x.rank() : x.axis(given);
  return x.reshape({product(sub_shape(x.shape(), 0, axis)), product(sub_shape(x.shape(), axis, x.rank()))});
}

/// `shape` without its lengths of 1. The node is converted for each number of them that the run may find.
Shape without_ones(Builder& b, Shape shape) {
  std::erase_if(shape, [&](const Dim& length) { return b.truth_of(equal(length, 1)) == true; });
  std::vector<int> doubtful;
  Dim ones = 0;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (b.truth_of(equal(shape[axis], 1)).has_value()) continue;
    doubtful.push_back(axis);
    ones = ones + equal(shape[axis], 1);
  }
  int removed = 0;
  while (removed < std::ssize(doubtful) && !decide(b, equal(ones, removed))) ++removed;
  if (removed == 0) return shape;
  if (removed == std::ssize(doubtful)) {
    for (const int axis : doubtful | std::views::reverse) shape.erase(shape.begin() + axis);
    return shape;
  }
  // Only the lengths from the first doubtful axis to the last can move.
  const Shape moving = sub_shape(shape, doubtful.front(), doubtful.back() + 1);
  Shape kept(moving.size() - removed, 1);
  Dim place = 0;
  for (int axis = 0; axis < std::ssize(moving); ++axis) {
    const Dim stays = !equal(moving[axis], 1);
    for (int i = std::max(axis - removed, 0); i <= axis && i < std::ssize(kept); ++i)
      kept[i] = select(stays && equal(place, i), moving[axis], kept[i]);
    place = place + stays;
  }
  for (Dim& length : kept) length = b.named(length);
  return joined(part(shape, 0, doubtful.front()), kept, part(shape, doubtful.back() + 1));
}

Var squeeze(const NodeCall& call) {
  const Var x = call.input(0);
  const Shape axes = call.dims("axes", 1).value_or(Shape());
  if (axes.empty()) return x.reshape(without_ones(call.b, x.shape()));
  // An axis may be named twice.
  const auto known = AxisSet(call.b, axes, x.rank()).known();
  const AxisSet set(call.b, known ? to_shape(*known) : axes, x.rank());
  for (const Dim& length : set.gather(x.shape()))
    call.b.require(equal(length, 1), "cannot squeeze the axes {} of {}", axes, x.shape());
  return x.reshape(set.removed_from(x.shape()));
}

Var unsqueeze(const NodeCall& call) {
  const Var x = call.input(0);
  const Shape axes = call.required_dims("axes", 1);
  return x.reshape(AxisSet(call.b, axes, x.rank() + static_cast<int>(axes.size())).inserted_into(x.shape()));
}

Var transpose(const NodeCall& call) {
  const Var x = call.input(0);
  Axes axes = axis_range(0, x.rank());
  std::ranges::reverse(axes);
  if (call.has("perm")) axes = call.integers("perm");
  for (int64_t& axis : axes) axis = x.axis(axis);
  if (!std::ranges::is_permutation(axes, axis_range(0, x.rank()))) {
    fail_shapes("'perm' is {}, which does not order the axes of {}", to_string(to_shape(axes)),
                to_string(x.shape()));
  }
  return x.transpose(axes);
}

Var expand(const NodeCall& call) {
  const Var x = call.input(0);
  const Shape wanted = as_sizes(call.b, list_entries(call.input(1)));
  Shape shape = joined(Shape(std::max<int64_t>(std::ssize(wanted) - x.rank(), 0), 1), x.shape());
  for (size_t i = 0; i < wanted.size(); ++i) {
    Dim& length = shape[shape.size() - wanted.size() + i];
    call.b.require(equal(length, wanted[i]) || equal(length, 1) || equal(wanted[i], 1),
                   "cannot expand {} to {}", x.shape(), wanted);
    length = broadcast(length, wanted[i]);
  }
  return x.broadcast_to(shape);
}

Var tile(const NodeCall& call) {
  const Var x = call.input(0);
  return x.call("tile", {}, {{"reps", as_sizes(call.b, call.input(1).to_dims(x.rank()))}});
}

/// A slice's bound, counted from the front and clamped to `low` and `length` + `high`.
Dim slice_bound(Builder& b, const Dim& bound, const Dim& length, const Dim& low, const Dim& high) {
  // Exporters write "to the end" as a huge number. The check folds or never fails, and keeps the size simple.
  constexpr int64_t kHuge = INT32_MAX - 1;
  constexpr int64_t kBeyondAnyLength = int64_t{1} << 60;
  if (const auto known = bound.constant();
      known && !length.is_constant() && (*known >= kHuge || *known <= -kHuge)) {
    const int64_t reach = std::abs(std::clamp(*known, -kBeyondAnyLength, kBeyondAnyLength));
    if (reach < kBeyondAnyLength) b.require(length < reach, "cannot slice an axis as long as {}", length);
    return *known > 0 ? length + high : low;
  }
  return select(bound < 0, max(max(bound, -kBeyondAnyLength) + length, low), min(bound, length + high));
}

/// As ONNX Runtime reads it, the greatest int32 or int64 means "to the end" in either direction.
Dim slice_end(const Dim& end, const Dim& is_backward) {
  // The length of an axis is never meant so.
  if (!end.is_constant() && is_made_of_sizes(end)) return end;
  return select(is_backward && (equal(end, INT32_MAX) || equal(end, INT64_MAX)), -INT64_MAX, end);
}

/// How many axes a Slice names. Any of its lists may show that.
int64_t sliced_axis_count(const NodeCall& call) {
  if (!call.optional(1)) return std::ssize(call.integers("starts"));
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    if (call.inputs[i] && call.inputs[i].size().is_constant()) return list_length(call.inputs[i]);
  }
  return list_length(call.input(1));
}

/// As NodeCall::dims, for a list that must have `count` entries.
std::optional<Shape> list_of(const NodeCall& call, std::string_view name, size_t input, int64_t count) {
  return call.optional(input) ? call.input(input).to_dims(count) : call.dims(name, input);
}

Var slice(const NodeCall& call) {
  Builder& b = call.b;
  const Var x = call.input(0);
  const auto count = static_cast<int>(sliced_axis_count(call));
  const Shape starts = list_of(call, "starts", 1, count).value_or(Shape());
  const Shape ends = list_of(call, "ends", 2, count).value_or(Shape());
  Shape steps = list_of(call, "steps", 4, count).value_or(Shape(count, 1));
  const AxisSet axes(b, list_of(call, "axes", 3, count).value_or(to_shape(axis_range(0, count))), x.rank());
  const Shape lengths = axes.gather(x.shape());
  if (starts.size() != lengths.size() || ends.size() != lengths.size() || steps.size() != lengths.size()) {
    fail("starts, ends, axes and steps must be equally long");
  }
  Shape begins;
  Shape counts;
  for (size_t i = 0; i < lengths.size(); ++i) {
    b.require(!equal(steps[i], 0), "a slice's step cannot be 0");
    constexpr int64_t kLongestStep = int64_t{1} << 48;
    steps[i] = clamp(steps[i], -kLongestStep, kLongestStep);
    const Dim is_backward = steps[i] < 0;
    const Dim shift = select(is_backward, -1, 0);
    const Dim begin = slice_bound(b, starts[i], lengths[i], 0, shift);
    const Dim end = slice_bound(b, slice_end(ends[i], is_backward), lengths[i], shift, shift);
    const Dim span = select(is_backward, min(begin - end, lengths[i]), end - begin);
    begins.push_back(begin);
    counts.push_back(ceil_div(max(span, 0), select(is_backward, -steps[i], steps[i])));
  }
  const Shape zeros(x.rank(), 0);
  const Shape ones(x.rank(), 1);
  const Shape begin = axes.scatter(begins, zeros);
  const Shape step = axes.scatter(steps, ones);
  const Shape shape = axes.scatter(counts, x.shape());
  if (begin == zeros && step == ones && shape == x.shape()) return x;
  return call.var(core::slice(b, x, begin, step, shape));
}

Vars split(const NodeCall& call) {
  const Var x = call.input(0);
  const int axis = x.axis(call.integer("axis", 0));
  const Dim length = x.dim(axis);
  const int64_t count = std::ssize(call.node.outputs);
  const bool is_open = call.optional(1) && !call.input(1).size().is_constant();
  Shape parts = is_open ? call.input(1).to_dims(count) : call.dims("split", 1).value_or(Shape());
  if (parts.empty() && count > 0) {
    const Dim part = call.opset < 18 ? floor_div(length, count) : ceil_div(length, count);
    parts.assign(count, part);
    if (call.opset >= 18) parts.back() = length - part * (count - 1);
  }
  if (std::ssize(parts) != count || call.integer("num_outputs", count) != count) {
    fail("the node has {} outputs, which is not its number of parts", count);
  }
  parts = as_sizes(call.b, parts);
  Shape begins = {0};
  for (const Dim& part : parts) {
    // Numbers from a tensor could wrap around to the right sum.
    if (part.bounds().high == INT64_MAX)
      call.b.require(part <= length, "cannot split a length of {} into {}", length, parts);
    begins.push_back(begins.back() + part);
  }
  call.b.require(equal(begins.back(), length), "cannot split a length of {} into {}", length, parts);
  Vars outputs;
  for (int64_t i = 0; i < count; ++i) outputs.push_back(x.slice(axis, begins[i], parts[i]));
  return outputs;
}

Var pad(const NodeCall& call) {
  Var x = call.input(0);
  const AxisSet axes(call.b, call.dims("axes", 3).value_or(to_shape(axis_range(0, x.rank()))), x.rank());
  const Shape pads = list_of(call, "pads", 1, int64_t{2} * axes.size()).value_or(Shape());
  if (std::ssize(pads) != 2 * axes.size())
    fail_shapes("{} pads are given for {} axes", pads.size(), axes.size());
  const Shape zeros(x.rank(), 0);
  Shape before = axes.scatter(sub_shape(pads, 0, axes.size()), zeros);
  Shape after = axes.scatter(sub_shape(pads, axes.size(), 2 * axes.size()), zeros);
  if (before == zeros && after == zeros) return x;
  const Var fill = call.optional(2) ? call.input(2).scalar() : x.number(call.number("value", 0));
  const std::string_view mode = call.choice("mode", {"constant", "edge", "reflect", "wrap"});
  // What a negative pad removes does not come round again.
  for (int axis = 0; mode == "wrap" && axis < x.rank(); ++axis) {
    const Dim begin = max(-before[axis], 0);
    const Dim length = as_size(call.b, x.dim(axis) - begin + min(after[axis], 0));
    if (length != x.dim(axis)) x = x.slice(axis, begin, length);
    before[axis] = max(before[axis], 0);
    after[axis] = max(after[axis], 0);
  }
  return call.var(core::pad(call.b, x, before, after, mode, fill));
}

Var center_crop_pad(const NodeCall& call) {
  const Var x = call.input(0);
  const AxisSet axes(call.b, to_shape(call.has("axes") ? call.integers("axes") : axis_range(0, x.rank())),
                     x.rank());
  const Shape shape = axes.scatter(as_sizes(call.b, call.input(1).to_dims(axes.size())), x.shape());
  Shape before;
  Shape after;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim growth = shape[axis] - x.dim(axis);
    before.push_back(select(growth < 0, -floor_div(-growth, 2), floor_div(growth, 2)));
    after.push_back(growth - before.back());
  }
  return call.var(core::pad(call.b, x, before, after, "constant", x.number(0.0)));
}

Var depth_to_space(const NodeCall& call) {
  const Var x = call.input(0, 4);
  const Dim block = call.positive("blocksize");
  const Dim channels = floor_div(x.dim(1), block * block);
  const Var blocks =
      call.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? x.reshape({x.dim(0), block, block, channels, x.dim(2), x.dim(3)}).transpose({0, 3, 4, 1, 5, 2})
          : x.reshape({x.dim(0), channels, block, block, x.dim(2), x.dim(3)}).transpose({0, 1, 4, 2, 5, 3});
  return blocks.reshape({x.dim(0), channels, x.dim(2) * block, x.dim(3) * block});
}

Var space_to_depth(const NodeCall& call) {
  const Var x = call.input(0, 4);
  const Dim block = call.positive("blocksize");
  const Dim height = floor_div(x.dim(2), block);
  const Dim width = floor_div(x.dim(3), block);
  return x.reshape({x.dim(0), x.dim(1), height, block, width, block})
      .transpose(call.choice("mode", {"DCR", "CRD"}) == "DCR" ? Axes{0, 3, 5, 1, 2, 4}
                                                              : Axes{0, 1, 3, 5, 2, 4})
      .reshape({x.dim(0), x.dim(1) * block * block, height, width});
}

Var triangle(const NodeCall& call) {
  const Var x = call.input(0);
  const Var offset = iota(call.b, x.dim(-1)) - iota(call.b, x.dim(-2)).unsqueeze(1);
  const Var diagonal = call.optional(1) ? call.input(1).scalar() : offset.number(0.0);
  return where(call.flag("upper", true) ? offset < diagonal : diagonal < offset, x.number(0.0), x);
}

}  // namespace

void add_shape_converters(Converters& table) {
  table["Shape"] = shape_of;
  table["Size"] = [](const NodeCall& call) { return call.var(call.b.from_dim(call.input(0).size())); };
  table["Reshape"] = reshape_node;
  table["Flatten"] = flatten;
  table["Squeeze"] = squeeze;
  table["Unsqueeze"] = unsqueeze;
  table["Transpose"] = transpose;
  table["Expand"] = expand;
  table["Tile"] = tile;
  table["Slice"] = slice;
  table["Split"] = split;
  table["Concat"] = [](const NodeCall& call) {
    return concat_skipping_empty(call, call.inputs_from(0), call.integer("axis"));
  };
  table["Pad"] = pad;
  table["CenterCropPad"] = center_crop_pad;
  table["DepthToSpace"] = depth_to_space;
  table["SpaceToDepth"] = space_to_depth;
  table["Trilu"] = triangle;
}

}  // namespace relay::compiler::onnx
