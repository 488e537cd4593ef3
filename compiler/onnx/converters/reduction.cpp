#include "compiler/onnx/converter.h"
#include "compiler/onnx/sizes.h"

namespace relay::compiler::onnx {
namespace {

/// Reduces `x` over known axes, and keeps them if asked.
using Reducer = std::function<Var(Var x, const Axes& axes, bool keep)>;

Var reduce_node(const NodeCall& call, const Reducer& reducer) {
  const Var x = call.input(0);
  const bool keep = call.flag("keepdims", true);
  Shape given = call.dims("axes", 1).value_or(Shape());
  if (!call.flag("noop_with_empty_axes") && given.empty()) given = to_shape(axis_range(0, x.rank()));
  // In PyTorch and ONNX Runtime, a scalar has an axis 0 to reduce.
  if (x.rank() == 0 && (given == Shape{0} || given == Shape{-1})) given.clear();
  const AxisSet axes(call.b, given, x.rank());
  if (const auto known = axes.known()) return reducer(x, *known, keep);

  // Each axis becomes a kept one and a reduced one. The run decides which of the two has length 1.
  Shape pairs;
  Shape kept;
  Axes reduced;
  for (int axis = 0; axis < x.rank(); ++axis) {
    kept.push_back(select(axes.contains(axis), 1, x.dim(axis)));
    pairs.push_back(kept.back());
    pairs.push_back(select(axes.contains(axis), x.dim(axis), 1));
    reduced.push_back(2 * axis + 1);
  }
  return reducer(x.reshape(pairs), reduced, false).reshape(keep ? kept : axes.removed_from(x.shape()));
}

Var as_float(Var x) { return is_float(x.dtype()) ? x.widened() : x.cast(DType::Float64); }

/// The mean of nothing is 0, as in ONNX Runtime.
Var mean_or_zero(Var x, const Axes& axes, bool keep) {
  // The mean of integers fits their type even if their sum does not.
  if (is_integer(x.dtype()) && size_of(x.dtype()) < 8) x = x.cast(DType::Int64);
  Dim count = 1;
  for (const int64_t axis : axes) count = count * x.dim(axis);
  if (provably(count > 0) || !is_float(x.dtype())) return x.reduce("mean", axes, keep);
  const Var sum = x.widened().reduce("sum", axes, keep);
  return sum / sum.number(max(count, 1));
}

Var sum_of_squares(Var x, const Axes& axes, bool keep) { return (x * x).reduce("sum", axes, keep); }

Var log_sum_exp(Var x, const Axes& axes, bool keep) {
  const Var greatest = x.reduce("max", axes);
  const Var shift = where(greatest.call("isfinite"), greatest, x.number(0.0));
  const Var total = (x - shift).call("exp").reduce("sum", axes, keep);
  return total.call("log") + shift.reshape(total.shape());
}

Var position_of_extreme(Var x, std::string_view op, int64_t axis, bool keep, bool last) {
  return x.call(op, {}, {{"axis", list({x.axis(axis)})}, {"keepdims", keep}, {"select_last_index", last}})
      .cast(DType::Int64);
}

/// Before opset 13, these operators treat all the axes from `axis` on as one.
Var along_softmax_axis(const NodeCall& call, const std::function<Var(Var x, int axis)>& apply) {
  const Var x = call.input(0);
  const int axis = x.axis(call.integer("axis", call.opset < 13 ? 1 : -1));
  if (call.opset >= 13) return apply(x, axis);
  return apply(x.reshape(joined(part(x.shape(), 0, axis), {product(part(x.shape(), axis))})), axis)
      .reshape(x.shape());
}

/// Does without argmax, which refuses an empty axis.
Var hardmax(Var x, int axis) {
  const Var positions = iota(x.builder(), x.dim(axis)).along(axis, x.rank());
  const Var is_greatest = x.call("equal", {x.reduce("max", {axis})}).call("logical_or", {x.call("isnan")});
  const Var first = where(is_greatest, positions, positions.number(x.dim(axis))).reduce("min", {axis});
  return first.call("equal", {positions}).cast(x.dtype());
}

Var cumulative(const NodeCall& call, std::string_view op) {
  const Var x = call.input(0);
  Var lines = x.reshape(around_axis(x.shape(), normalize_axis(call.b, call.input(1).to_dim(), x.rank())));
  if (call.flag("reverse")) lines = lines.reverse(1);
  lines = lines.call(op, {}, {{"axis", 1}, {"exclusive", call.flag("exclusive")}});
  if (call.flag("reverse")) lines = lines.reverse(1);
  return lines.reshape(x.shape());
}

Var running_log_sum_exp(const NodeCall& call) {
  const Var x = call.input(0);
  const Var lines = x.reshape(around_axis(x.shape(), x.axis(call.integer("axis", 0))));
  return lines.call("prim.scan", {}, {{"kind", "log_sum_exp"}}).reshape(x.shape());
}

}  // namespace

void add_reduction_converters(Converters& table) {
  const auto add = [&](const char* name, const Reducer& reducer) {
    table[name] = [reducer](const NodeCall& call) {
      return reduce_node(call, reducer).cast(call.input(0).dtype());
    };
  };
  const auto plain = [](const char* kind) {
    return [kind](Var x, const Axes& axes, bool keep) { return x.reduce(kind, axes, keep); };
  };
  add("ReduceSum", plain("sum"));
  add("ReduceProd", plain("prod"));
  add("ReduceMin", plain("min"));
  add("ReduceMax", plain("max"));
  add("ReduceMean", mean_or_zero);
  add("ReduceL1", [](Var x, const Axes& axes, bool keep) { return x.call("abs").reduce("sum", axes, keep); });
  add("ReduceL2", [](Var x, const Axes& axes, bool keep) {
    return sum_of_squares(as_float(x), axes, keep).call("sqrt");
  });
  add("ReduceSumSquare",
      [](Var x, const Axes& axes, bool keep) { return sum_of_squares(x.widened(), axes, keep); });
  add("ReduceLogSum",
      [](Var x, const Axes& axes, bool keep) { return as_float(x).reduce("sum", axes, keep).call("log"); });
  add("ReduceLogSumExp",
      [](Var x, const Axes& axes, bool keep) { return log_sum_exp(as_float(x), axes, keep); });

  for (const auto& [name, op] : {std::pair("ArgMax", "argmax"), std::pair("ArgMin", "argmin")}) {
    table[name] = [op](const NodeCall& call) {
      return position_of_extreme(call.input(0), op, call.integer("axis", 0), call.flag("keepdims", true),
                                 call.flag("select_last_index"));
    };
  }
  table["Softmax"] = [](const NodeCall& call) {
    return along_softmax_axis(call,
                              [](Var x, int axis) { return x.with(core::softmax(x.builder(), x, axis)); });
  };
  table["LogSoftmax"] = [](const NodeCall& call) {
    return along_softmax_axis(call,
                              [](Var x, int axis) { return x.call("nn.log_softmax", {}, {{"axis", axis}}); });
  };
  table["Hardmax"] = [](const NodeCall& call) { return along_softmax_axis(call, hardmax); };
  table["CumSum"] = [](const NodeCall& call) { return cumulative(call, "cumsum"); };
  table["LogCumSumExp"] = running_log_sum_exp;
  table["CumProd"] = [](const NodeCall& call) { return cumulative(call, "cumprod"); };
}

}  // namespace relay::compiler::onnx
