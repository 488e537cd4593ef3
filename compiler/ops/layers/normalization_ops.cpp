// Normalisations, softmax and bias.

#include "compiler/ops/common.h"
#include "compiler/ops/window/window.h"

namespace relay::compiler {
namespace {

Value inverse_deviation(Builder& b, Value variance, const Attrs& attrs) {
  return b.call("rsqrt", {with_number(b, "add", variance, attrs.number("epsilon"))});
}

/// To a mean of 0 and a variance of 1 over `axes`, in the widened type.
Value standardize(Builder& b, Value data, const core::Axes& axes, const Attrs& attrs) {
  expect_float(b.dtype(data), "data");
  const Value x = widen(b, data);
  const Value centered = b.call("subtract", {x, core::reduce(b, x, "mean", axes, true)});
  const Value variance = core::reduce(b, b.call("multiply", {centered, centered}), "mean", axes, true);
  return b.call("multiply", {centered, inverse_deviation(b, variance, attrs)});
}

/// Applies gamma and beta, the second and third arguments, and returns to the data's type.
Value scale_and_shift(Builder& b, Value x, const Values& args, const Attrs& attrs) {
  const auto spread = [&](Value values) {
    return along_axis(b, core::cast(b, values, b.dtype(x)), b.shape(x), attrs.integer("axis"));
  };
  if (attrs.flag("scale")) x = b.call("multiply", {x, spread(args[1])});
  if (attrs.flag("center")) x = b.call("add", {x, spread(args[2])});
  return core::cast(b, x, b.dtype(args[0]));
}

Value batch_norm(Builder& b, const Values& args, const Attrs& attrs) {
  expect_float(b.dtype(args[0]), "data");
  const Value x = widen(b, args[0]);
  const auto spread = [&](Value values) {
    return along_axis(b, core::cast(b, values, b.dtype(x)), b.shape(x), attrs.integer("axis"));
  };
  Value scale = inverse_deviation(b, spread(args[4]), attrs);
  if (attrs.flag("scale")) scale = b.call("multiply", {scale, spread(args[1])});
  const Value scaled_mean = b.call("multiply", {spread(args[3]), scale});
  const Value shift = attrs.flag("center") ? b.call("subtract", {spread(args[2]), scaled_mean})
                                           : b.call("negative", {scaled_mean});
  const Value result = b.call("add", {b.call("multiply", {x, scale}), shift});
  return b.tuple({core::cast(b, result, b.dtype(args[0])), args[3], args[4]});
}

Value layer_norm(Builder& b, const Values& args, const Attrs& attrs) {
  const int axis = normalize_axis(attrs.integer("axis"), b.rank(args[0]));
  return scale_and_shift(b, standardize(b, args[0], {axis}, attrs), args, attrs);
}

Value instance_norm(Builder& b, const Values& args, const Attrs& attrs) {
  expect_min_rank(b.shape(args[0]), 3, "data");
  core::Axes axes = axis_range(1, b.rank(args[0]));
  std::erase(axes, normalize_axis(attrs.integer("axis"), b.rank(args[0])));
  return scale_and_shift(b, standardize(b, args[0], axes, attrs), args, attrs);
}

/// As in TVM, a group spans its channels and the axes after them.
Value group_norm(Builder& b, const Values& args, const Attrs& attrs) {
  const Shape& shape = b.shape(args[0]);
  const int axis = normalize_axis(attrs.integer("axis"), b.rank(args[0]));
  const int64_t groups = positive(attrs, "num_groups");
  b.require(equal(floor_mod(shape[axis], groups), 0), "cannot split {} channels into {} groups", shape[axis],
            groups);
  const Dim group_size = floor_div(shape[axis], groups) * product(part(shape, axis + 1));
  const Value grouped = core::reshape(b, args[0], joined(part(shape, 0, axis), {groups, group_size}));
  return scale_and_shift(b, core::reshape(b, standardize(b, grouped, {axis + 1}, attrs), shape), args, attrs);
}

Value l2_normalize(Builder& b, const Values& args, const Attrs& attrs) {
  const Value x = widen(b, args[0]);
  const Value squares =
      b.call("sum", {b.call("multiply", {x, x})}, {{"axis", attrs.get("axis")}, {"keepdims", true}});
  const Value norm = b.call("sqrt", {with_number(b, "maximum", squares, attrs.number("eps"))});
  return core::cast(b, b.call("divide", {x, norm}), b.dtype(args[0]));
}

Value local_response_norm(Builder& b, const Values& args, const Attrs& attrs) {
  const Value x = widen(b, args[0]);
  const int axis = normalize_axis(attrs.integer("axis"), b.rank(x));
  const int64_t size = positive(attrs, "size");
  const Value squares = around_axis(b, b.call("multiply", {x, x}), axis);
  const Value sums = pool(b, squares, "sum", {size}, {{1}, {1}, {size / 2}, {size / 2}}, {b.shape(x)[axis]});
  Value base = with_number(b, "multiply", core::reshape(b, sums, b.shape(x)),
                           attrs.number("alpha") / static_cast<double>(size));
  base = with_number(b, "add", base, attrs.number("bias"));
  return core::cast(b, b.call("divide", {x, with_number(b, "power", base, attrs.number("beta"))}),
                    b.dtype(args[0]));
}

Value log_softmax(Builder& b, const Values& args, const Attrs& attrs) {
  const Value x = widen(b, args[0]);
  const core::Axes axes{normalize_axis(attrs.integer("axis"), b.rank(x))};
  const Value shifted = b.call("subtract", {x, core::reduce(b, x, "max", axes, true)});
  // Each greatest element adds 1 to the sum, which would round small terms away. So they are counted apart.
  const Value is_greatest = core::cast(b, with_number(b, "equal", shifted, 0), b.dtype(x));
  const Value small =
      core::reduce(b, b.call("subtract", {b.call("exp", {shifted}), is_greatest}), "sum", axes, true);
  const Value ties = with_number(b, "subtract", core::reduce(b, is_greatest, "sum", axes, true), 1);
  const Value logarithm = b.call("onnx.log1p", {b.call("add", {small, ties})});
  return core::cast(b, b.call("subtract", {shifted, logarithm}), b.dtype(args[0]));
}

}  // namespace

void define_normalization_ops(OpTable& ops) {
  const auto norm = [&](const char* name, int inputs, int axis) -> Op& {
    return ops.add(name, inputs)
        .attr("axis", axis)
        .attr("epsilon", 1e-5)
        .attr("center", true)
        .attr("scale", true);
  };
  norm("nn.batch_norm", 5, 1).decomposes(batch_norm);
  norm("nn.layer_norm", 3, -1).decomposes(layer_norm);
  norm("nn.instance_norm", 3, 1).decomposes(instance_norm);
  norm("nn.group_norm", 3, 1).attr("num_groups", 0).decomposes(group_norm);
  ops.add("nn.l2_normalize", 1).attr("eps").attr("axis", std::nullopt).decomposes(l2_normalize);
  ops.add("nn.lrn", 1)
      .attr("size", 5)
      .attr("axis", 1)
      .attr("bias", 2.0)
      .attr("alpha", 0.0001)
      .attr("beta", 0.75)
      .decomposes(local_response_norm);

  for (const char* name : {"nn.softmax", "nn.fast_softmax"}) {
    ops.add(name, 1).attr("axis", -1).decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
      return core::softmax(b, args[0], normalize_axis(attrs.integer("axis"), b.rank(args[0])));
    });
  }
  ops.add("nn.log_softmax", 1).attr("axis", -1).decomposes(log_softmax);
  ops.add("nn.bias_add", 2)
      .attr("axis", 1)
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return b.call("add", {args[0], along_axis(b, args[1], b.shape(args[0]), attrs.integer("axis"))});
      });
}

}  // namespace relay::compiler
