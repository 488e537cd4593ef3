// Operators that cut, join and repeat tensors.

#include <limits>

#include "compiler/ops/common.h"

namespace relay::compiler {
namespace {

/// No axis is this long, and sums of a few such numbers do not overflow.
constexpr int64_t kFar = int64_t{1} << 60;
constexpr int64_t kMaxSections = 1 << 16;

/// Exporters write "to the end" as the greatest int32 or int64.
bool is_past_any_end(const Dim& bound) {
  const int64_t value = bound.constant().value_or(0);
  return value >= kFar || value == std::numeric_limits<int32_t>::max();
}

bool is_before_any_start(const Dim& bound) {
  const int64_t value = bound.constant().value_or(0);
  constexpr int64_t kLeast = std::numeric_limits<int32_t>::min();
  return value <= -kFar || value == kLeast || value == kLeast + 1;
}

/// Keeps a number that came from data far from overflow.
Dim tamed(const Dim& value) {
  const bool is_length = !value.is_constant() && (!value.is_symbol() || provably(value >= 0));
  return is_length ? value : clamp(value, -kFar, kFar);
}

/// A bound counted from the front, from `low` to `length` + `low`.
Dim resolve_bound(const Dim& given, const Dim& length, const Dim& low) {
  if (is_past_any_end(given) || given == length) return length + low;
  if (is_before_any_start(given)) return low;
  const Dim bound = tamed(given);
  return select(bound < 0, max(bound + length, low), min(bound, length + low));
}

struct Box {
  Shape begin;
  Shape step;
  Shape shape;
};

/// What a strided slice selects from a tensor of shape `input`.
Box slice_box(Builder& b, const Shape& input, const Attrs& attrs) {
  const Shape begins = attrs.dims("begin");
  const Shape ends = attrs.dims("end");
  const Shape strides = attrs.dims("strides");
  const bool by_size = attrs.choice("slice_mode", {"end", "size"}) == 1;
  const int rank = static_cast<int>(input.size());
  const int count = static_cast<int>(std::max({begins.size(), ends.size(), by_size ? 0 : strides.size()}));
  Shape axes = attrs.dims("axes");
  if (!attrs.has("axes")) axes = to_shape(axis_range(0, std::min(count, rank)));
  if (std::max(begins.size(), ends.size()) > axes.size() || axes.size() > input.size()) {
    fail("cannot slice {} axes of {} from {} to {}", axes.size(), to_string(input), to_string(begins),
         to_string(ends));
  }

  Box box{Shape(rank, 0), Shape(rank, 1), input};
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i] = normalize_axis(b, axes[i], rank);
    for (size_t j = 0; j < i; ++j) b.require(!equal(axes[i], axes[j]), "names axis {} twice", axes[i]);
    Dim length = 0;
    for (int axis = 0; axis < rank; ++axis) length = select(equal(axes[i], axis), input[axis], length);

    const Dim step = i < strides.size() && !by_size ? tamed(strides[i]) : Dim(1);
    b.require(!equal(step, 0), "cannot slice with a stride of 0");
    const Dim backwards = step < 0;
    const Dim begin =
        i < begins.size() ? resolve_bound(begins[i], length, -backwards) : select(backwards, length - 1, 0);
    Dim end = select(backwards, -1, length);
    if (i < ends.size()) {
      end = by_size ? select(tamed(ends[i]) < 0, length, min(begin + tamed(ends[i]), length))
                    : resolve_bound(ends[i], length, -backwards);
    }
    const Dim taken =
        ceil_div(max(select(backwards, begin - end, end - begin), 0), select(backwards, -step, step));

    for (int axis = 0; axis < rank; ++axis) {
      const Dim here = equal(axes[i], axis);
      box.begin[axis] = select(here, begin, box.begin[axis]);
      box.step[axis] = select(here, step, box.step[axis]);
      box.shape[axis] = select(here, taken, box.shape[axis]);
    }
  }
  return box;
}

Value strided_slice(Builder& b, const Values& args, const Attrs& attrs) {
  const Box box = slice_box(b, b.shape(args[0]), attrs);
  return core::slice(b, args[0], box.begin, box.step, box.shape);
}

/// The attributes of a strided slice whose begin, end and strides are the last three arguments.
Attrs bounds_from(Builder& b, const Values& args, const Attrs& attrs) {
  const Values bounds = part(args, args.size() - 3);
  return attrs.with("begin", b.to_dims(bounds[0]))
      .with("end", b.to_dims(bounds[1]))
      .with("strides", b.to_dims(bounds[2]));
}

Value strided_set(Builder& b, const Values& args, const Attrs&) {
  const Box box =
      slice_box(b, b.shape(args[0]), bounds_from(b, args, {{"slice_mode", "end"}, {"axes", std::nullopt}}));
  return b.call("prim.set_slice", {args[0], core::broadcast_to(b, args[1], box.shape)},
                {{"begin", box.begin}, {"step", box.step}});
}

Value slice_like(Builder& b, const Values& args, const Attrs& attrs) {
  const Shape& input = b.shape(args[0]);
  const Shape& like = b.shape(args[1]);
  const core::Axes axes = attrs.has("axes") ? normalize_axes(attrs.integers("axes"), b.rank(args[0]))
                                            : axis_range(0, std::min(b.rank(args[0]), b.rank(args[1])));
  Shape shape = input;
  for (const int64_t axis : axes) {
    b.require(axis < std::ssize(like) ? like[axis] <= input[axis] : Dim(0),
              "cannot cut axis {} of {} like {}", axis, input, like);
    shape[axis] = like[axis];
  }
  return core::slice(b, args[0], Shape(shape.size(), 0), Shape(shape.size(), 1), shape);
}

Value split(Builder& b, const Values& args, const Attrs& attrs) {
  const int axis = normalize_axis(attrs.integer("axis"), b.rank(args[0]));
  const Dim length = b.shape(args[0])[axis];
  Shape cuts;
  if (std::holds_alternative<Attr::List>(attrs.get("indices_or_sections").value)) {
    cuts = joined({Dim(0)}, attrs.dims("indices_or_sections"), {length});
  } else {
    const int64_t sections = positive(attrs, "indices_or_sections");
    if (sections > kMaxSections) fail("cannot make more than {} sections", kMaxSections);
    b.require(equal(floor_mod(length, sections), 0), "cannot split a length of {} into {} equal sections",
              length, sections);
    for (int64_t i = 0; i <= sections; ++i) cuts.push_back(floor_div(length, sections) * i);
  }
  Values parts;
  for (size_t i = 1; i < cuts.size(); ++i) {
    b.require(cuts[i - 1] <= cuts[i], "cannot split a length of {} at {}: indices must rise within it",
              length, cuts[i - 1]);
  }
  for (size_t i = 1; i < cuts.size(); ++i) {
    parts.push_back(core::slice_axis(b, args[0], axis, cuts[i - 1], cuts[i] - cuts[i - 1]));
  }
  return b.tuple(parts);
}

Value reverse(Builder& b, const Values& args, const Attrs& attrs) {
  const Shape& shape = b.shape(args[0]);
  const int axis = normalize_axis(attrs.integer("axis"), b.rank(args[0]));
  return core::slice(b, args[0], with_length(Shape(shape.size(), 0), axis, shape[axis] - 1),
                     with_length(Shape(shape.size(), 1), axis, -1), shape);
}

Value concatenate(Builder& b, const Values& args, const Attrs& attrs) {
  const Values parts = tensors_of(b, args[0]);
  return core::concat(b, parts, normalize_axis(attrs.integer("axis"), b.rank(parts[0])));
}

Value stack(Builder& b, const Values& args, const Attrs& attrs) {
  Values parts = tensors_of(b, args[0]);
  const int axis = normalize_axis(attrs.integer("axis"), b.rank(parts[0]) + 1);
  for (Value& tensor : parts) tensor = b.call("expand_dims", {tensor}, {{"axis", axis}});
  return core::concat(b, parts, axis);
}

/// Repeats along each axis: element by element, or the whole axis at a time.
Value replicate(Builder& b, Value x, const Shape& counts, bool each_element) {
  expect_possible_rank(counts.size());
  const Shape input = joined(Shape(counts.size() - b.rank(x), 1), b.shape(x));
  Shape narrow;
  Shape wide;
  Shape result;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const Dim& count = counts[axis];
    const Dim& length = input[axis];
    b.require(count >= 0, "cannot repeat {} times", count);
    result.push_back(count * length);
    if (count == 1 || length == 1) {
      narrow.push_back(length);
      wide.push_back(result.back());
    } else {
      narrow = joined(narrow, each_element ? Shape{length, 1} : Shape{1, length});
      wide = joined(wide, each_element ? Shape{length, count} : Shape{count, length});
    }
  }
  return core::reshape(b, core::broadcast_to(b, core::reshape(b, x, narrow), wide), result);
}

Value tile(Builder& b, Value x, const Shape& counts) {
  const Shape leading(std::max<int64_t>(b.rank(x) - std::ssize(counts), 0), 1);
  return replicate(b, x, joined(leading, counts), false);
}

Value repeat(Builder& b, const Values& args, const Attrs& attrs) {
  const Value x = attrs.has("axis") ? args[0] : flatten(b, args[0]);
  const int axis = attrs.has("axis") ? normalize_axis(attrs.integer("axis"), b.rank(x)) : 0;
  return replicate(b, x, with_length(Shape(b.rank(x), 1), axis, attrs.dim("repeats")), true);
}

Value meshgrid(Builder& b, const Values& args, const Attrs& attrs) {
  Values grids = tensors_of(b, args[0]);
  const int rank = static_cast<int>(grids.size());
  const bool swapped = attrs.choice("indexing", {"ij", "xy"}) == 1 && rank > 1;
  const auto axis_of = [&](int i) { return swapped && i < 2 ? 1 - i : i; };
  Shape shape(rank);
  for (int i = 0; i < rank; ++i) {
    if (b.rank(grids[i]) > 1) fail("needs scalars or vectors, not {}", to_string(b.shape(grids[i])));
    shape[axis_of(i)] = product(b.shape(grids[i]));
  }
  for (int i = 0; i < rank; ++i)
    grids[i] = core::broadcast_to(b, along_axis(b, grids[i], shape, axis_of(i)), shape);
  return b.tuple(grids);
}

Tensor sliding_window(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const int first = normalize_axis(call.attrs.integer("axis"), x.rank());
  const Shape window = call.attrs.dims("window_shape");
  const Shape strides = call.attrs.dims("strides");
  const int count = x.rank() - first;
  if (std::ssize(window) != count || std::ssize(strides) != count)
    fail("needs {} window lengths and strides", count);
  Shape shape = x.shape;
  for (int i = 0; i < count; ++i) {
    call.require(strides[i] > 0 && window[i] > 0 && window[i] <= x.shape[first + i],
                 "cannot slide a window {} by {} over {}", window, strides, x.shape);
    shape[first + i] = floor_div(x.shape[first + i] - window[i], strides[i]) + 1;
  }
  return {x.dtype, joined(shape, window), [=](const Indices& at) {
            Indices source = part(at, 0, x.rank());
            for (int i = 0; i < count; ++i) source[first + i] = at[first + i] * strides[i] + at[x.rank() + i];
            return x.at(source);
          }};
}

}  // namespace

void define_slice_ops(OpTable& ops) {
  const auto slice_op = [&](const char* name, int inputs) -> Op& {
    return ops.add(name, inputs)
        .attr("begin", std::nullopt)
        .attr("end", std::nullopt)
        .attr("strides", std::nullopt)
        .attr("slice_mode", "end")
        .attr("axes", std::nullopt);
  };
  slice_op("strided_slice", 1)
      .describes(
          "data",
          "Slices `axes`, by default the leading ones, from `begin` up to `end` in steps of `strides`, as "
          "Python does; with slice_mode=\"size\", `end` holds lengths, and -1 takes the rest.")
      .decomposes(strided_slice);
  slice_op("dyn.strided_slice", 4)
      .describes("data, begin, end, strides",
                 "As `strided_slice`, with the bounds and the steps in integer vectors.")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return strided_slice(b, args, bounds_from(b, args, attrs));
      });
  ops.add("strided_set", 5)
      .describes(
          "data, values, begin, end, strides",
          "Gives `data` with `values` broadcast into the slice that the three integer vectors describe.")
      .decomposes(strided_set);
  ops.add("slice_like", 2)
      .describes("data, like",
                 "Cuts `axes`, by default all that both tensors have, down to their lengths in `like`, and "
                 "keeps the start.")
      .attr("axes", std::nullopt)
      .decomposes(slice_like);
  ops.add("split", 1)
      .describes("data",
                 "Cuts along `axis` into a tuple: of so many equal parts for a number, or at those indices "
                 "for a list.")
      .warns(
          "A list holds the places of the cuts, as in NumPy, and not the parts' lengths, as in ONNX and "
          "PyTorch.")
      .attr("indices_or_sections")
      .attr("axis", 0)
      .decomposes(split);
  ops.add("reverse", 1)
      .describes("data", "Reverses the order of the elements along `axis`.")
      .attr("axis")
      .decomposes(reverse);
  ops.add("sliding_window", 1)
      .describes("data",
                 "Slides a window over all the axes from `axis` on, which become its places, and appends the "
                 "window's own axes.")
      .attr("axis")
      .attr("window_shape")
      .attr("strides")
      .computes(sliding_window);

  ops.add("concatenate", 1)
      .describes("tensors", "Joins a tuple of tensors along `axis`, as in `concatenate((%a, %b))`.")
      .attr("axis", 0)
      .decomposes(concatenate);
  ops.add("stack", 1)
      .describes("tensors", "Joins a tuple of tensors of one shape along a new `axis`.")
      .attr("axis", 0)
      .decomposes(stack);
  ops.add("meshgrid", 1)
      .describes(
          "vectors",
          "Broadcasts each of a tuple of vectors along its own axis of a common grid, and gives a tuple.")
      .warns("`indexing` is \"ij\" by default. NumPy's default is \"xy\", which swaps the first two axes.")
      .attr("indexing", "ij")
      .decomposes(meshgrid);
  ops.add("repeat", 1)
      .describes("data",
                 "Repeats each element `repeats` times along `axis`; without `axis`, `data` is flattened.")
      .attr("repeats")
      .attr("axis", std::nullopt)
      .decomposes(repeat);
  ops.add("tile", 1)
      .describes(
          "data",
          "Repeats the whole tensor `reps` times along each axis, with the counts matched to the last axes.")
      .attr("reps")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return tile(b, args[0], attrs.dims("reps"));
      });
  ops.add("dyn.tile", 2)
      .describes("data, reps", "As `tile`, with the counts in an integer vector.")
      .attr("reps", std::nullopt)
      .decomposes([](Builder& b, const Values& args, const Attrs&) {
        return tile(b, args[0], b.to_dims(core::cast(b, args[1], DType::Int64)));
      });
}

}  // namespace relay::compiler
