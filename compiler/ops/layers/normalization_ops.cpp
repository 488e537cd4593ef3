// Normalisations, softmax and bias.

#include "compiler/ops/common.h"
#include "compiler/ops/layers/normalization.h"

namespace relay::compiler {
namespace {

Var widened_data(Builder& b, const Values& args) {
  expect_float(b.dtype(args[0]), "data");
  return Var(b, args[0]).widened();
}

/// `values` in the type of `x`, shaped to broadcast along the axis that the attributes name.
Var along_named_axis(Value values, Var x, const Attrs& attrs) {
  return x.with(along_axis(x.builder(), x.with(values).cast(x.dtype()), x.shape(), attrs.integer("axis")));
}

/// The second argument, or null if the attributes turn it off.
Var gamma_for(Var x, const Values& args, const Attrs& attrs) {
  return attrs.flag("scale") ? along_named_axis(args[1], x, attrs) : Var();
}

/// The same for the third argument.
Var beta_for(Var x, const Values& args, const Attrs& attrs) {
  return attrs.flag("center") ? along_named_axis(args[2], x, attrs) : Var();
}

/// The result is in the data's type.
Value with_gamma_and_beta(Var x, const Values& args, const Attrs& attrs) {
  const Var gamma = gamma_for(x, args, attrs);
  return scale_and_shift(x, gamma, beta_for(x, args, attrs)).cast(x.builder().dtype(args[0]));
}

Value batch_norm(Builder& b, const Values& args, const Attrs& attrs) {
  const Var x = widened_data(b, args);
  const BatchNorm parameters = {along_named_axis(args[3], x, attrs), along_named_axis(args[4], x, attrs),
                                gamma_for(x, args, attrs), beta_for(x, args, attrs)};
  const Var result = normalize_batch(x, parameters, attrs.number("epsilon"));
  return b.tuple({result.cast(b.dtype(args[0])), args[3], args[4]});
}

Value layer_norm(Builder& b, const Values& args, const Attrs& attrs) {
  const Var x = widened_data(b, args);
  return with_gamma_and_beta(standardize(x, {attrs.integer("axis")}, attrs.number("epsilon")).values, args,
                             attrs);
}

Value rms_norm(Builder& b, const Values& args, const Attrs& attrs) {
  const Var x = widened_data(b, args);
  const Var normal = normalize_mean_square(x, {attrs.integer("axis")}, attrs.number("epsilon")).values;
  return (normal * along_named_axis(args[1], x, attrs)).cast(b.dtype(args[0]));
}

Value instance_norm(Builder& b, const Values& args, const Attrs& attrs) {
  expect_min_rank(b.shape(args[0]), 3, "data");
  const Var x = widened_data(b, args);
  Axes axes = axis_range(1, x.rank());
  std::erase(axes, x.axis(attrs.integer("axis")));
  return with_gamma_and_beta(standardize(x, axes, attrs.number("epsilon")).values, args, attrs);
}

Value group_norm(Builder& b, const Values& args, const Attrs& attrs) {
  const Var x = widened_data(b, args);
  const int axis = x.axis(attrs.integer("axis"));
  const Var groups = standardize_groups(x, axis, positive(attrs, "num_groups"), attrs.number("epsilon"));
  return with_gamma_and_beta(groups.reshape(x.shape()), args, attrs);
}

Value l2_normalize(Builder& b, const Values& args, const Attrs& attrs) {
  const Value x = widen(b, args[0]);
  const Value squares =
      b.call("sum", {b.call("multiply", {x, x})}, {{"axis", attrs.get("axis")}, {"keepdims", true}});
  const Value norm = b.call("sqrt", {with_number(b, "maximum", squares, attrs.number("eps"))});
  return core::cast(b, b.call("divide", {x, norm}), b.dtype(args[0]));
}

Value local_response_norm(Builder& b, const Values& args, const Attrs& attrs) {
  const Var x = Var(b, args[0]).widened();
  const int64_t size = positive(attrs, "size");
  const LocalResponse response = {size, size / 2, attrs.number("bias"), attrs.number("alpha"),
                                  attrs.number("beta")};
  return normalize_local_response(x, x.axis(attrs.integer("axis")), response).cast(b.dtype(args[0]));
}

Value log_softmax(Builder& b, const Values& args, const Attrs& attrs) {
  const Value x = widen(b, args[0]);
  const core::Axes axes{normalize_axis(attrs.integer("axis"), b.rank(x))};
  const Value greatest = core::reduce(b, x, "max", axes, true);
  const Value shifted = b.call("subtract", {x, greatest});
  // Each greatest element adds 1 to the sum, which would round small terms away. So they are counted apart.
  const Value is_greatest = core::cast(b, b.call("equal", {x, greatest}), b.dtype(x));
  // The minimum changes nothing, but allows a cheaper exp.
  const Value powers = b.call("exp", {with_number(b, "minimum", shifted, 0)});
  const Value small = core::reduce(b, b.call("subtract", {powers, is_greatest}), "sum", axes, true);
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
  norm("nn.batch_norm", 5, 1)
      .describes("data, gamma, beta, mean, variance",
                 "Computes `(data - mean) / sqrt(variance + epsilon) * gamma + beta`, with the four vectors "
                 "along `axis`.")
      .warns("The result is a tuple that ends with `mean` and `variance`: write `nn.batch_norm(...).0`.")
      .decomposes(batch_norm);
  norm("nn.layer_norm", 3, -1)
      .describes("data, gamma, beta",
                 "Brings the elements along `axis` to mean 0 and variance 1, multiplies by `gamma` if "
                 "`scale`, and adds `beta` if `center`.")
      .warns("It normalises over `axis` alone, where ONNX takes all the axes from there on.")
      .decomposes(layer_norm);
  norm("nn.instance_norm", 3, 1)
      .describes("data, gamma, beta",
                 "Brings each channel of each batch entry to mean 0 and variance 1, then applies `gamma` and "
                 "`beta` along the channels' `axis`.")
      .decomposes(instance_norm);
  norm("nn.group_norm", 3, 1)
      .describes("data, gamma, beta",
                 "Brings each of `num_groups` groups of channels in each batch entry to mean 0 and variance "
                 "1, then applies `gamma` and `beta` along the channels' `axis`.")
      .warns("`num_groups` must be given: its default is refused.")
      .attr("num_groups", 0)
      .decomposes(group_norm);
  ops.add("nn.rms_norm", 2)
      .describes("data, gamma",
                 "Gives `data / sqrt(mean(data * data) + epsilon) * gamma`, where the mean and `gamma` run "
                 "along `axis`.")
      .attr("axis", -1)
      .attr("epsilon", 1e-5)
      .decomposes(rms_norm);
  ops.add("nn.l2_normalize", 1)
      .describes(
          "data",
          "Gives `data / sqrt(max(sum(data * data), eps))`, where the sum runs over the axes in `axis`.")
      .warns("Without `axis`, the whole tensor has one norm.")
      .attr("eps")
      .attr("axis", std::nullopt)
      .decomposes(l2_normalize);
  ops.add("nn.lrn", 1)
      .describes("data",
                 "Divides by `bias + alpha * m` to the power `beta`, where `m` is the mean square of `size` "
                 "neighbours along `axis`.")
      .warns("`bias` is 2 by default, where ONNX and PyTorch have 1.")
      .attr("size", 5)
      .attr("axis", 1)
      .attr("bias", 2.0)
      .attr("alpha", 0.0001)
      .attr("beta", 0.75)
      .decomposes(local_response_norm);

  for (const char* name : {"nn.softmax", "nn.fast_softmax"}) {
    ops.add(name, 1)
        .describes("data", "Gives `exp(data)` divided by its sum along `axis`.")
        .attr("axis", -1)
        .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
          return core::softmax(b, args[0], normalize_axis(attrs.integer("axis"), b.rank(args[0])));
        });
  }
  ops.add("nn.log_softmax", 1)
      .describes("data", "Gives the logarithm of the softmax along `axis`, without overflow.")
      .attr("axis", -1)
      .decomposes(log_softmax);
  ops.add("nn.bias_add", 2)
      .describes("data, bias", "Adds a vector along `axis`.")
      .warns("`axis` is 1 by default, which is the last axis only for a matrix.")
      .alike_from(0)
      .attr("axis", 1)
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return b.call("add", {args[0], along_axis(b, args[1], b.shape(args[0]), attrs.integer("axis"))});
      });
}

}  // namespace relay::compiler
