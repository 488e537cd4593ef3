// Operators that make a tensor from sizes and a few numbers.

#include "compiler/ops/common.h"

namespace relay::compiler {
namespace {

Value full(Builder& b, Value fill, const Shape& shape, const Attrs& attrs) {
  return core::broadcast_to(b, as_scalar(b, fill, attrs.dtype("dtype", b.dtype(fill))), shape);
}

Value arange(Builder& b, const Values& args, const Attrs& attrs) {
  const DType dtype = attrs.dtype("dtype", b.dtype(args[0]));
  DType working = is_float(dtype) ? widened(dtype) : DType::Int64;
  bool whole = true;
  for (const Value bound : args) whole = whole && !is_float(b.dtype(bound));
  if (!whole && !is_float(dtype)) working = DType::Float64;
  const Value start = as_scalar(b, args[0], working);
  const Value step = as_scalar(b, args[2], working);

  Dim count;
  if (whole) {
    const Dim stride = b.to_dim(args[2]);
    const Dim span = b.to_dim(args[1]) - b.to_dim(args[0]);
    b.require(!equal(stride, 0), "cannot count in steps of 0");
    count = max(select(stride < 0, ceil_div(-span, -stride), ceil_div(span, stride)), 0);
  } else {
    count = b.to_size(b.call("prim.range_length", {start, as_scalar(b, args[1], working), step}));
  }
  const auto is = [&](Value value, double number) { return b.known_numbers(value) == std::vector{number}; };
  Value result = core::cast(b, core::iota(b, count), working);
  if (!is(step, 1)) result = b.call("multiply", {result, step});
  if (!is(start, 0)) result = b.call("add", {result, start});
  return core::cast(b, result, dtype);
}

Value one_hot(Builder& b, const Values& args, const Dim& depth, const Attrs& attrs) {
  const DType dtype = attrs.dtype("dtype", b.dtype(args[1]));
  const int axis = normalize_axis(attrs.integer("axis"), b.rank(args[0]) + 1);
  b.require(depth >= 0, "cannot have a depth of {}", depth);
  const Value indices = b.call("expand_dims", {core::cast(b, args[0], DType::Int64)}, {{"axis", axis}});
  const Value classes = along_axis(b, core::iota(b, depth), with_length(b.shape(indices), axis, depth), axis);
  return b.call("where", {b.call("equal", {indices, classes}), as_scalar(b, args[1], dtype),
                          as_scalar(b, args[2], dtype)});
}

void define_filled(OpTable& ops, const std::string& name, double number) {
  const auto make = [number](Builder& b, const Shape& shape, const Attrs& attrs) {
    return full(b, b.scalar(DType::Float32, number), shape, attrs);
  };
  ops.add(name, 0)
      .describes("",
                 "Gives a tensor of `shape` filled with " + name + ", in float32 unless `dtype` is given.")
      .attr("shape")
      .attr("dtype", "")
      .decomposes([make](Builder& b, const Values&, const Attrs& attrs) {
        return make(b, attrs.dims("shape"), attrs);
      });
  ops.add("dyn." + name, 1)
      .describes("shape", "As `" + name + "`, with the shape in an integer vector.")
      .attr("shape", std::nullopt)
      .attr("dtype", "")
      .decomposes([make](Builder& b, const Values& args, const Attrs& attrs) {
        return make(b, b.to_dims(args[0]), attrs);
      });
  ops.add(name + "_like", 1)
      .describes("like", "Gives " + name + " in the shape and the element type of `like`.")
      .decomposes([number](Builder& b, const Values& args, const Attrs&) {
        return core::full(b, b.dtype(args[0]), b.shape(args[0]), number);
      });
}

}  // namespace

void define_creation_ops(OpTable& ops) {
  define_filled(ops, "zeros", 0);
  define_filled(ops, "ones", 1);
  ops.add("full", 1)
      .describes("value",
                 "Fills a tensor of `shape` with a scalar, in the scalar's type unless `dtype` is given.")
      .attr("shape")
      .attr("dtype", "")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return full(b, args[0], attrs.dims("shape"), attrs);
      });
  ops.add("dyn.full", 2)
      .describes("value, shape", "As `full`, with the shape in an integer vector.")
      .attr("shape", std::nullopt)
      .attr("dtype", "")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return full(b, args[0], b.to_dims(args[1]), attrs);
      });
  ops.add("full_like", 2)
      .describes("like, value", "Fills a tensor of the shape and the element type of `like` with a scalar.")
      .decomposes([](Builder& b, const Values& args, const Attrs&) {
        return core::broadcast_to(b, as_scalar(b, args[1], b.dtype(args[0])), b.shape(args[0]));
      });

  ops.add("broadcast_to", 1)
      .describes("data", "Broadcasts `data` to `shape`; `dtype` is ignored.")
      .attr("shape")
      .attr("dtype", "")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return core::broadcast_to(b, args[0], attrs.dims("shape"));
      });
  ops.add("dyn.broadcast_to", 2)
      .describes("data, shape", "As `broadcast_to`, with the shape in an integer vector.")
      .attr("shape", std::nullopt)
      .attr("dtype", "")
      .decomposes([](Builder& b, const Values& args, const Attrs&) {
        return core::broadcast_to(b, args[0], b.to_dims(args[1]));
      });
  ops.add("broadcast_to_like", 2)
      .describes("data, like", "Broadcasts `data` to the shape of `like`.")
      .decomposes([](Builder& b, const Values& args, const Attrs&) {
        return core::broadcast_to(b, args[0], b.shape(args[1]));
      });

  // TVM repeats the three arguments as attributes.
  ops.add("arange", 3)
      .describes("start, stop, step",
                 "Counts from `start` in steps of `step`, and ends before `stop`; the attributes with those "
                 "names are ignored.")
      .warns("Without `dtype` the result has the type of `start`, so `arange(0, 1, 0.25)` holds integers.")
      .attr("start", std::nullopt)
      .attr("stop", std::nullopt)
      .attr("step", std::nullopt)
      .attr("dtype", "")
      .decomposes(arange);
  ops.add("prim.range_length", 3)
      .describes("start, stop, step", "Gives the number of elements in a range of floats, as an int64.")
      .elementwise(Operands::Float, [](Scalars x, const Attrs&) {
        const Expr length = ceil((x[1] - x[0]) / x[2]);
        return check(x[2] != 0 && length < 0x1p60, to_int64(max(length, 0)), "the range has no end");
      });

  ops.add("one_hot", 3)
      .describes("indices, on_value, off_value",
                 "Adds an axis of length `depth` at `axis`, which holds `on_value` at each index and "
                 "`off_value` elsewhere.")
      .warns("A negative index does not count from the end as in ONNX: it gives only `off_value`.")
      .attr("depth", 1)
      .attr("axis", -1)
      .attr("dtype", "")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return one_hot(b, args, attrs.dim("depth"), attrs);
      });
  ops.add("dyn.one_hot", 4)
      .describes("indices, on_value, off_value, depth", "As `one_hot`, with the depth in a scalar.")
      .attr("depth", 1)
      .attr("axis", -1)
      .attr("dtype", "")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return one_hot(b, args, b.to_dim(core::cast(b, args[3], DType::Int64)), attrs);
      });

  ops.add("shape_of", 1)
      .describes("data", "Gives the lengths of the axes as a vector.")
      .warns("The result is int32 unless `dtype` is given, where ONNX gives int64.")
      .attr("dtype", "")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return core::cast(b, b.from_dims(b.shape(args[0])), attrs.dtype("dtype", DType::Int32));
      });
  ops.add("ndarray_size", 1)
      .describes("data", "Gives the number of elements as a scalar, in int32 unless `dtype` is given.")
      .attr("dtype", "")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return core::cast(b, b.from_dim(product(b.shape(args[0]))), attrs.dtype("dtype", DType::Int32));
      });
}

}  // namespace relay::compiler
