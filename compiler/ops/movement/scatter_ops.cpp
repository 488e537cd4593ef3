// Operators that write elements where indices say. Updates apply in order, so the last of several wins.
// Each updates its first input, in place if nothing else can see it, and writes all or nothing.

#include "compiler/ops/common.h"
#include "compiler/tir/loop_builder.h"

namespace relay::compiler {
namespace {

enum class Combine : uint8_t { Update, Add, Multiply, Min, Max, Mean };

Expr combine(Combine how, const Expr& old, const Expr& update) {
  const bool logical = old.dtype() == DType::Bool;
  switch (how) {
    case Combine::Update: break;
    case Combine::Add: return logical ? old || update : old + update;
    case Combine::Multiply: return logical ? old && update : old * update;
    case Combine::Min: return min(old, update);
    case Combine::Max: return max(old, update);
    case Combine::Mean:
      if (logical) fail("cannot average bool");
      return (old + update) / 2;
  }
  return update;
}

/// An empty tensor's other axes may be of any length, and loops over them could not be cancelled.
void unless_empty(LoopBuilder& loops, const Tensor& tensor, const LoopBuilder::Body& body) {
  if (!tensor.size().is_constant()) return loops.when(Expr(tensor.size()) != 0, body);
  if (tensor.size() != 0) body();
}

/// For each point in `points`, combines the updates that start with that point with
/// the elements that start with its `target`.
void emit_scatter(TensorCall& call, LoopBuilder& loops, const char* mode, const Shape& points,
                  const std::function<Indices(const Indices&)>& target) {
  const Tensor& x = call.inputs[0];
  const Tensor& updates = call.inputs[2];
  expect_integer(call.inputs[1].dtype, "indices");
  expect_same_type(x.dtype, updates.dtype, "data and updates");
  const auto how =
      static_cast<Combine>(call.attrs.choice(mode, {"update", "add", "mul", "min", "max", "mean"}));
  const MutableTensor result = loops.update(0);
  const Shape slice = part(updates.shape, points.size());
  const Indices origin(slice.size(), 0);
  const auto checked_offset = [&](const Indices& point) {
    return loops.variable(flat_offset(joined(target(point), origin), x.shape));
  };
  const auto write = [&](const Indices& point) {
    const Expr to = checked_offset(point);
    const Expr from = flat_offset(joined(point, origin), updates.shape);
    const auto update = [&](const Expr& i) {
      loops.store_flat(result, to + i, combine(how, result.flat(to + i), updates.flat(from + i)));
    };
    if (slice.empty()) {
      update(0);
    } else {
      loops.loop(product(slice), update, LoopKind::Vector);
    }
  };
  loops.set_all_or_nothing();
  unless_empty(loops, call.inputs[1], [&] { loops.loops(points, checked_offset); });
  unless_empty(loops, updates, [&] { loops.loops(points, write); });
}

void scatter_elements(TensorCall& call, LoopBuilder& loops) {
  const Tensor& x = call.inputs[0];
  const Tensor& indices = call.inputs[1];
  const Tensor& updates = call.inputs[2];
  const int axis = normalize_axis(call.attrs.integer("axis"), x.rank());
  expect_rank(indices.shape, x.rank(), "indices");
  expect_rank(updates.shape, x.rank(), "updates");
  for (int i = 0; i < x.rank(); ++i) {
    call.require(indices.shape[i] <= updates.shape[i] && (i == axis || indices.shape[i] <= x.shape[i]),
                 "cannot scatter updates {} by indices {} into {}", updates.shape, indices.shape, x.shape);
  }
  emit_scatter(call, loops, "reduction", indices.shape, [&](const Indices& at) {
    return with_index(at, axis, data_index(indices.at(at), x.shape[axis]));
  });
}

/// The first axis of the indices runs over the coordinates.
void scatter_nd(TensorCall& call, LoopBuilder& loops) {
  const Tensor& x = call.inputs[0];
  const Tensor& indices = call.inputs[1];
  const Tensor& updates = call.inputs[2];
  expect_min_rank(indices.shape, 1, "indices");
  const Shape points = part(indices.shape, 1);
  const int depth = indices.rank() - 1 + x.rank() - updates.rank();
  const bool ranks_fit = depth >= 0 && depth <= x.rank();
  if (!ranks_fit)
    fail_shapes("cannot scatter updates {} by indices {} into {}", to_string(updates.shape),
                to_string(indices.shape), to_string(x.shape));
  call.require(
      equal(indices.shape[0], depth) && same_shape(updates.shape, joined(points, part(x.shape, depth))),
      "cannot scatter updates {} by indices {} into {}", updates.shape, indices.shape, x.shape);
  emit_scatter(call, loops, "mode", points, [&](const Indices& at) {
    Indices place;
    for (int i = 0; i < depth; ++i)
      place.push_back(data_index(indices.at(joined({Expr(i)}, at)), x.shape[i]));
    return place;
  });
}

/// Along each axis, the values go to `begin`, `begin + step` and so on.
void set_slice(TensorCall& call, LoopBuilder& loops) {
  const Tensor& x = call.inputs[0];
  const Tensor& values = call.inputs[1];
  const Shape begin = call.attrs.dims("begin");
  const Shape step = call.attrs.dims("step");
  expect_same_type(x.dtype, values.dtype, "data and values");
  if (values.rank() != x.rank() || begin.size() != x.shape.size() || step.size() != x.shape.size()) {
    fail("needs a begin, a step and an axis of values for each axis of the data");
  }
  const MutableTensor result = loops.update(0);
  loops.set_all_or_nothing();
  unless_empty(loops, values, [&] {
    // As variables, the bounds stay out of the algebra of sizes, where a vast step would overflow.
    Indices first;
    Indices stride;
    for (int axis = 0; axis < x.rank(); ++axis) {
      first.push_back(loops.variable(begin[axis]));
      stride.push_back(step[axis] == 1 ? Expr(1) : loops.variable(step[axis]));
      const Expr room = select(stride[axis] < 0, -first[axis], x.shape[axis] - 1 - first[axis]);
      const Expr divisor = select(stride[axis] == 0, Expr(1), stride[axis]);
      loops.assert_that(within(first[axis], x.shape[axis]) && stride[axis] != 0 &&
                            Expr(values.shape[axis] - 1) <= floor_div(room, divisor),
                        "a slice is out of range");
    }
    const auto write = [&](const Indices& at) {
      Indices to;
      for (int axis = 0; axis < x.rank(); ++axis) to.push_back(first[axis] + at[axis] * stride[axis]);
      loops.store(result, to, values.at(at));
    };
    if (x.rank() == 0) return write({});
    loops.loops(part(values.shape, 0, x.rank() - 1), [&](const Indices& row) {
      loops.loop(values.shape.back(), [&](const Expr& i) { write(joined(row, {i})); }, LoopKind::Vector);
    });
  });
}

Value sparse_to_dense(Builder& b, const Values& args, const Shape& shape) {
  const Shape& indices = b.shape(args[0]);
  const Dim count = indices.empty() ? Dim(1) : indices[0];
  const Value coordinates = core::transpose(
      b, b.call("reshape", {args[0]}, {{"newshape", list({count, shape.size()})}, {"allowzero", true}}),
      {1, 0});
  const Value background = b.call("full", {args[2]}, {{"shape", shape}, {"dtype", b.dtype(args[1])}});
  return b.call("scatter_nd", {background, coordinates, core::broadcast_to(b, args[1], {count})});
}

Value invert_permutation(Builder& b, const Values& args, const Attrs&) {
  const Shape& shape = b.shape(args[0]);
  expect_rank(shape, 1, "a permutation");
  const DType dtype = b.dtype(args[0]);
  return b.call("scatter_elements",
                {core::full(b, dtype, shape, 0), args[0], core::cast(b, core::iota(b, shape[0]), dtype)});
}

}  // namespace

void define_scatter_ops(OpTable& ops) {
  for (const char* name : {"scatter_elements", "scatter"}) {
    ops.add(name, 3)
        .describes("data, indices, updates",
                   "Gives `data` with each update written at its own position, but for the index along "
                   "`axis`, which `indices` gives; `reduction` may combine the two by \"add\", \"mul\", "
                   "\"min\", \"max\" or \"mean\".")
        .attr("axis", 0)
        .attr("reduction", "update")
        .loops(scatter_elements);
  }
  ops.add("scatter_nd", 3)
      .describes("data, indices, updates",
                 "Gives `data` with `updates` written at the coordinates in `indices`, or combined with what "
                 "is there by the mode \"add\", \"mul\", \"min\", \"max\" or \"mean\".")
      .warns("The coordinates run along the first axis of `indices`, where ONNX has them along the last.")
      .attr("mode", "update")
      .loops(scatter_nd);
  ops.add("prim.set_slice", 2)
      .describes("data, values",
                 "Gives `data` with `values` written along each axis from `begin`, in steps of `step`.")
      .attr("begin")
      .attr("step")
      .loops(set_slice);
  ops.add("sparse_to_dense", 3)
      .describes("indices, values, default_value",
                 "Gives a tensor of `output_shape` with `values` at the coordinates in the rows of "
                 "`indices`, and `default_value` elsewhere.")
      .attr("output_shape")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return sparse_to_dense(b, args, attrs.dims("output_shape"));
      });
  ops.add("dyn.sparse_to_dense", 4)
      .describes("indices, values, default_value, output_shape",
                 "As `sparse_to_dense`, with the shape in an integer vector.")
      .decomposes([](Builder& b, const Values& args, const Attrs&) {
        return sparse_to_dense(b, args, b.to_dims(args[3]));
      });
  ops.add("invert_permutation", 1)
      .describes("permutation", "Gives the vector that holds i at the index `permutation[i]`.")
      .decomposes(invert_permutation);
}

}  // namespace relay::compiler
