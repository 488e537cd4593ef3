// Operators that choose elements by indices or by position.

#include "compiler/ops/common.h"

namespace relay::compiler {
namespace {

Value take(Builder& b, const Values& args, const Attrs& attrs) {
  constexpr const char* kModes[] = {"clip", "wrap", "check"};
  const char* mode = kModes[attrs.choice("mode", {"clip", "wrap", "fast"})];
  expect_integer(b.dtype(args[1]), "indices");
  if (!attrs.has("axis")) return core::take(b, flatten(b, args[0]), args[1], 0, mode);
  const int axis = normalize_axis(attrs.integer("axis"), b.rank(args[0]));
  int64_t batch = attrs.has("batch_dims") ? attrs.integer("batch_dims") : 0;
  if (batch < 0) batch += b.rank(args[1]);
  if (batch == 0) return core::take(b, args[0], args[1], axis, mode);

  if (batch < 0 || batch > axis || batch > b.rank(args[1]))
    fail("cannot have {} batch axes before axis {}", batch, axis);
  const Shape& data = b.shape(args[0]);
  const Shape& indices = b.shape(args[1]);
  b.require(same_shape(part(data, 0, batch), part(indices, 0, batch)),
            "needs the same batch axes in {} and {}", data, indices);
  // As a gather, with the indices spread over the other axes.
  Value positions = core::cast(b, args[1], DType::Int64);
  if (mode == kModes[0])
    positions = with_number(b, "maximum", b.call("minimum", {positions, b.from_dim(data[axis] - 1)}), 0);
  if (mode == kModes[1]) positions = b.call("floor_mod", {positions, b.from_dim(data[axis])});
  const Dim count = product(part(indices, batch));
  const Shape narrow =
      with_length(joined(part(indices, 0, batch), Shape(data.size() - batch, 1)), axis, count);
  positions = core::broadcast_to(b, core::reshape(b, positions, narrow), with_length(data, axis, count));
  return core::reshape(b, b.call("gather", {args[0], positions}, {{"axis", axis}}),
                       joined(part(data, 0, axis), part(indices, batch), part(data, axis + 1)));
}

Tensor gather(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor indices = call.inputs[1];
  const int axis = normalize_axis(call.attrs.integer("axis"), x.rank());
  expect_integer(indices.dtype, "indices");
  expect_rank(indices.shape, x.rank(), "indices");
  for (int i = 0; i < x.rank(); ++i) {
    if (i != axis)
      call.require(indices.shape[i] <= x.shape[i], "cannot gather {} from {} along axis {}", indices.shape,
                   x.shape, axis);
  }
  return {x.dtype, indices.shape, [=](const Indices& at) {
            return x.at(with_index(at, axis, data_index(indices.at(at), x.shape[axis])));
          }};
}

/// The first axis of the indices runs over the coordinates.
Tensor gather_nd(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor indices = call.inputs[1];
  expect_integer(indices.dtype, "indices");
  expect_min_rank(indices.shape, 1, "indices");
  const bool declared = !indices.shape[0].is_constant() && call.attrs.has("index_rank");
  const int64_t depth = declared ? call.attrs.integer("index_rank")
                                 : fixed_length(indices.shape[0], "the number of coordinates");
  const int64_t batch = call.attrs.has("batch_dims") ? call.attrs.integer("batch_dims") : 0;
  const Shape points = part(indices.shape, 1);
  if (batch < 0 || depth < 0 || batch > std::ssize(points) || depth > x.rank() - batch) {
    fail_shapes("cannot index {} with {} after {} batch axes", to_string(x.shape), to_string(indices.shape),
                batch);
  }
  call.require(equal(indices.shape[0], depth) && same_shape(part(points, 0, batch), part(x.shape, 0, batch)),
               "cannot index {} with {} after {} batch axes", x.shape, indices.shape, batch);
  return {x.dtype, joined(points, part(x.shape, batch + depth)), [=](const Indices& at) {
            Indices source = part(at, 0, batch);
            for (int64_t i = 0; i < depth; ++i) {
              source.push_back(
                  data_index(indices.at(joined({Expr(i)}, part(at, 0, points.size()))), x.shape[batch + i]));
            }
            return x.at(joined(source, part(at, points.size())));
          }};
}

/// NumPy's x[i, j, ...] with arrays of indices, which broadcast together.
Tensor index_by_arrays(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const std::vector<Tensor> indices = part(call.inputs, 1);
  expect_min_rank(x.shape, static_cast<int>(indices.size()), "data");
  std::vector<Shape> shapes;
  for (const Tensor& index : indices) {
    expect_integer(index.dtype, "indices");
    shapes.push_back(index.shape);
  }
  const Shape points = call.broadcast_shapes(shapes);
  return {x.dtype, joined(points, part(x.shape, indices.size())), [=](const Indices& at) {
            Indices source;
            for (size_t i = 0; i < indices.size(); ++i) {
              source.push_back(
                  data_index(indices[i].broadcast_at(part(at, 0, points.size()), points), x.shape[i]));
            }
            return x.at(joined(source, part(at, points.size())));
          }};
}

Tensor reverse_sequence(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor lengths = call.inputs[1];
  const int time = normalize_axis(call.attrs.integer("seq_axis"), x.rank());
  const int batch = normalize_axis(call.attrs.integer("batch_axis"), x.rank());
  call.require(same_shape(lengths.shape, Shape{x.shape[batch]}), "needs {} lengths, not {}", x.shape[batch],
               lengths.shape);
  return {x.dtype, x.shape, [=](const Indices& at) {
            const Expr length = clamp(to_int64(lengths(at[batch])), 0, x.shape[time]);
            return x.at(with_index(at, time, select(at[time] < length, length - 1 - at[time], at[time])));
          }};
}

Tensor sequence_mask(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor lengths = call.inputs[1];
  expect_min_rank(x.shape, 2, "data");
  const int time = normalize_axis(call.attrs.integer("axis"), 2);
  const Expr mask = Expr::number(x.dtype, call.attrs.number("mask_value"));
  call.require(same_shape(lengths.shape, Shape{x.shape[1 - time]}), "needs {} lengths, not {}",
               x.shape[1 - time], lengths.shape);
  return {x.dtype, x.shape, [=](const Indices& at) {
            const Expr length = lengths(at[1 - time]);
            return select(at[time] < to_int64(is_float(length.dtype()) ? ceil(length) : length), x.at(at),
                          mask);
          }};
}

Tensor trilu(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor diagonal = call.inputs[1];
  expect_min_rank(x.shape, 2, "data");
  expect_integer(diagonal.dtype, "a diagonal");
  call.require(equal(diagonal.size(), 1), "needs a single diagonal, not {}", diagonal.shape);
  const bool upper = call.attrs.flag("upper");
  return {x.dtype, x.shape, [=](const Indices& at) {
            const Expr offset = at[x.rank() - 1] - at[x.rank() - 2];
            const Expr limit = to_int64(diagonal.at(Indices(diagonal.rank(), 0)));
            return select(upper ? offset >= limit : offset <= limit, x.at(at), Expr::integer(x.dtype, 0));
          }};
}

Tensor matrix_set_diag(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor diagonals = call.inputs[1];
  expect_min_rank(x.shape, 2, "data");
  expect_same_type(x.dtype, diagonals.dtype, "data and diagonals");
  const Dim low = call.attrs.dim("k1");
  const Dim high = call.attrs.dim("k2");
  const bool align_upper = call.attrs.flag("super_diag_right_align");
  const bool align_lower = call.attrs.flag("sub_diag_right_align");
  const int batch = x.rank() - 2;
  const Dim rows = x.shape[batch];
  const Dim columns = x.shape[batch + 1];
  call.require(low >= -rows && high <= columns, "has no diagonals {} to {} in {}", low, high, x.shape);
  const Dim longest = min(rows + min(high, 0), columns - max(low, 0));
  const bool single = low == high;
  const Shape expected =
      joined(part(x.shape, 0, batch), single ? Shape{longest} : Shape{high - low + 1, longest});
  call.require(low <= high && same_shape(diagonals.shape, expected), "needs diagonals of shape {}, not {}",
               expected, diagonals.shape);
  return {x.dtype, x.shape, [=](const Indices& at) {
            const Expr k = at[batch + 1] - at[batch];
            const Expr slack = longest - min(rows + min(k, 0), columns - max(k, 0));
            const Expr aligned = select(k >= 0, Expr(align_upper), Expr(align_lower));
            const Expr position = min(at[batch], at[batch + 1]) + select(aligned, slack, 0);
            const Indices source =
                joined(part(at, 0, batch), single ? Indices{position} : Indices{high - k, position});
            return guard(k >= low && k <= high, diagonals.at(source), x.at(at));
          }};
}

Tensor unravel_index(TensorCall& call) {
  const Tensor offsets = call.inputs[0];
  const Tensor lengths = call.inputs[1];
  expect_integer(offsets.dtype, "indices");
  expect_integer(lengths.dtype, "a shape");
  if (lengths.rank() > 1) expect_rank(lengths.shape, 1, "a shape");
  return {offsets.dtype, joined({lengths.size()}, offsets.shape), [=](const Indices& at) {
            const Expr stride = reduce(Reduction::Product, lengths.size(), [&](const Expr& axis) {
              return select(axis > at[0], to_int64(lengths.flat(axis)), 1);
            });
            const Expr length = to_int64(lengths.flat(at[0]));
            const Expr coordinate = floor_mod(floor_div(to_int64(offsets.at(part(at, 1))), stride), length);
            return cast(offsets.dtype, check(length > 0, coordinate, "the shape has no elements"));
          }};
}

}  // namespace

void define_gather_ops(OpTable& ops) {
  ops.add("take", 2)
      .describes("data, indices",
                 "Replaces `axis` by the slices that `indices` names; the first `batch_dims` axes of both "
                 "are paired.")
      .warns(
          "By default an index out of range is clipped, so -1 gives the first element. With mode=\"wrap\" it "
          "wraps around; with mode=\"fast\" a negative index counts from the end, and one out of range fails "
          "the run. Without `axis`, `data` is flattened.")
      .attr("batch_dims", 0)
      .attr("axis", std::nullopt)
      .attr("mode", "clip")
      .decomposes(take);
  ops.add("gather", 2)
      .describes(
          "data, indices",
          "Gives a tensor shaped like `indices`, each element of which replaces its own index along `axis`.")
      .warns("This is ONNX's GatherElements. ONNX's Gather is `take`.")
      .attr("axis")
      .computes(gather);
  ops.add("gather_nd", 2)
      .describes("data, indices",
                 "Gives the elements or slices of `data` at the coordinates in `indices`, after `batch_dims` "
                 "paired axes.")
      .warns("The coordinates run along the first axis of `indices`, where ONNX has them along the last.")
      .attr("batch_dims", 0)
      .attr("index_rank", std::nullopt)
      .computes(gather_nd);
  ops.add("prim.index", 1, kVariadic)
      .describes("data, indices...", "As `adv_index`, with the tensors as separate inputs.")
      .computes(index_by_arrays);
  ops.add("adv_index", 1)
      .describes("tensors",
                 "Takes a tuple (data, i, j, ...) and gives NumPy's `data[i, j, ...]`, where the tensors of "
                 "indices broadcast together.")
      .decomposes([](Builder& b, const Values& args, const Attrs&) {
        return b.call("prim.index", tensors_of(b, args[0]));
      });
  ops.add("reverse_sequence", 2)
      .describes(
          "data, lengths",
          "Reverses the first `lengths[i]` elements along `seq_axis`, for each index i of `batch_axis`.")
      .attr("seq_axis", 1)
      .attr("batch_axis", 0)
      .computes(reverse_sequence);
  ops.add("sequence_mask", 2)
      .describes("data, lengths",
                 "Writes `mask_value` past each sequence's length; the steps run along `axis`, which is 0 or "
                 "1, and the batch along the other.")
      .attr("mask_value", 0)
      .attr("axis", 0)
      .computes(sequence_mask);
  ops.add("trilu", 2)
      .describes("data, k",
                 "Keeps each matrix's elements on and above diagonal `k`, or on and below it unless `upper`, "
                 "and zeroes the rest.")
      .attr("upper", true)
      .computes(trilu);
  ops.add("matrix_set_diag", 2)
      .describes(
          "data, diagonals",
          "Replaces the diagonals from `k1` to `k2` of each matrix; `diagonals` lists the highest first.")
      .attr("k1", 0)
      .attr("k2", 0)
      .attr("super_diag_right_align", true)
      .attr("sub_diag_right_align", false)
      .computes(matrix_set_diag);
  ops.add("unravel_index", 2)
      .describes("indices, shape",
                 "Turns row-major offsets into coordinates in `shape`, which run along a new first axis.")
      .computes(unravel_index);
}

}  // namespace relay::compiler
