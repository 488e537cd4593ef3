// Pooling, and other reductions over a window.

#include <limits>

#include "compiler/ops/common.h"
#include "compiler/ops/window/relay_forms.h"
#include "compiler/ops/window/window.h"

namespace relay::compiler {
namespace {

enum class Pooling : uint8_t { Max, Sum, Average, PaddedAverage };

/// The type in which a window's elements are summed.
DType sum_type(DType dtype) {
  if (dtype == DType::Bool) fail("cannot sum bool");
  return is_integer(dtype) && size_of(dtype) < 4 ? DType::Int32 : widened(dtype);
}

struct PoolAxis {
  Dim length, kernel, before, after, places;
  int64_t stride, dilation;

  Expr position(const Expr& place, const Expr& tap) const { return place * stride + tap * dilation - before; }
  bool stays_inside() const {
    return before == 0 && provably((places - 1) * stride + (kernel - 1) * dilation < length);
  }
  /// Whether each window holds an element.
  bool meets_data() const {
    return dilation == 1 && provably(before < kernel) && provably(length > 0) &&
           provably((places - 1) * stride - before < length);
  }
  /// How many of a window's taps are from `low` up to `high`.
  Expr taps_between(const Expr& place, const Dim& low, const Dim& high) const {
    if (stays_inside()) return kernel;
    const auto below = [&](const Dim& limit) {
      return clamp(floor_div(limit - position(place, 0) + (dilation - 1), dilation), 0, kernel);
    };
    return below(high) - below(low);
  }
};

std::vector<PoolAxis> pool_axes(TensorCall& call) {
  const Shape& input = call.inputs[0].shape;
  expect_min_rank(input, 3, "data");
  const int count = static_cast<int>(input.size()) - 2;
  const core::Window window = window_of(call.attrs, count);
  const Shape kernel = call.attrs.dims("kernel");
  const Shape lengths = call.attrs.dims("lengths");
  expect_rank(kernel, count, "a window");
  expect_rank(lengths, count, "result lengths");
  expect_between(kernel, 1, kMaxWindow, "a window's size");
  std::vector<PoolAxis> axes;
  for (int i = 0; i < count; ++i) {
    call.require(kernel[i] > 0 && lengths[i] >= 0, "cannot pool {} with a window of {}", input, kernel);
    axes.push_back({input[i + 1], kernel[i], window.before[i], window.after[i], lengths[i], window.strides[i],
                    window.dilations[i]});
  }
  return axes;
}

/// What TVM pads a maximum with: finite, unlike Expr::lowest.
Expr least_finite(DType dtype) {
  switch (dtype) {
    case DType::Float16: return Expr::number(dtype, -65504);
    case DType::BFloat16: return Expr::number(dtype, -0x1.fep127);
    case DType::Float32: return Expr::number(dtype, std::numeric_limits<float>::lowest());
    case DType::Float64: return Expr::number(dtype, std::numeric_limits<double>::lowest());
    default: return Expr::lowest(dtype);
  }
}

Tensor pool_rule(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const std::vector<PoolAxis> axes = pool_axes(call);
  const auto kind = static_cast<Pooling>(call.attrs.choice("kind", {"max", "sum", "avg", "padded_avg"}));
  const bool is_max = kind == Pooling::Max;
  const DType working = is_max ? x.dtype : sum_type(x.dtype);
  const Shape shape = joined({x.shape.front()}, call.attrs.dims("lengths"), {x.shape.back()});
  return {x.dtype, shape, [=](const Indices& at) {
            // Each axis has its own guard, so that a row in the padding is skipped whole.
            const std::function<Expr(size_t, const Indices&)> over = [&](size_t i, const Indices& source) {
              if (i == axes.size()) return cast(working, x.at(source));
              const PoolAxis& axis = axes[i];
              const Expr fill = !is_max             ? Expr::integer(working, 0)
                                : axis.meets_data() ? Expr::lowest(working)
                                                    : least_finite(working);
              return reduce(is_max ? Reduction::Max : Reduction::Sum, axis.kernel, [&](const Expr& tap) {
                const Expr position = axis.position(at[i + 1], tap);
                const Expr rest = over(i + 1, with_index(source, static_cast<int>(i) + 1, position));
                return axis.stays_inside() ? rest : guard(within(position, axis.length), rest, fill);
              });
            };
            const Expr total = over(0, at);
            if (is_max || kind == Pooling::Sum) return cast(x.dtype, total);
            Expr count = Expr::integer(working, 1);
            for (size_t i = 0; i < axes.size(); ++i) {
              const PoolAxis& axis = axes[i];
              const Expr taps = kind == Pooling::Average
                                    ? axis.taps_between(at[i + 1], 0, axis.length)
                                    : axis.taps_between(at[i + 1], -axis.before, axis.length + axis.after);
              count = count * cast(working, max(taps, 1));
            }
            return cast(x.dtype, total / count);
          }};
}

/// Windows of unequal lengths that cover the input.
Tensor adaptive_pool_rule(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Shape lengths = call.attrs.dims("lengths");
  expect_rank(x.shape, static_cast<int>(lengths.size()) + 2, "data");
  const bool is_max = call.attrs.choice("kind", {"max", "avg"}) == 0;
  const DType working = is_max ? x.dtype : sum_type(x.dtype);
  for (const Dim& length : lengths) call.require(length >= 0, "cannot pool to {}", lengths);
  return {x.dtype, joined({x.shape.front()}, lengths, {x.shape.back()}), [=](const Indices& at) {
            Indices begin;
            Indices extent;
            Expr count = 1;
            for (size_t i = 0; i < lengths.size(); ++i) {
              begin.push_back(floor_div(at[i + 1] * x.shape[i + 1], lengths[i]));
              extent.push_back(floor_div((at[i + 1] + 1) * x.shape[i + 1] + lengths[i] - 1, lengths[i]) -
                               begin[i]);
              count = count * extent[i];
            }
            const std::function<Expr(size_t, const Indices&)> over = [&](size_t i, const Indices& source) {
              if (i == lengths.size()) return cast(working, x.at(source));
              return reduce(is_max ? Reduction::Max : Reduction::Sum, extent[i], [&](const Expr& tap) {
                return over(i + 1, with_index(source, static_cast<int>(i) + 1, begin[i] + tap));
              });
            };
            return is_max ? over(0, at) : cast(x.dtype, over(0, at) / cast(working, count));
          }};
}

Value adaptive_pool(Builder& b, Value x, const char* kind, Shape lengths) {
  const int count = b.rank(x) - 2;
  const Shape input = part(b.shape(x), 1, count + 1);
  if (lengths.empty()) return x;
  if (lengths.size() == 1) lengths = Shape(count, lengths[0]);
  expect_rank(lengths, count, "an output_size");
  if (lengths == input) return x;
  const bool is_max = std::string_view(kind) == "max";
  if (lengths == Shape(count, 1) && (is_max || is_float(b.dtype(x)))) {
    return core::reduce(b, x, is_max ? "max" : "mean", axis_range(1, count + 1), true);
  }
  return b.call("prim.adaptive_pool", {x}, {{"kind", kind}, {"lengths", lengths}});
}

/// Runs `body` with channels last, between the layouts that the attributes give.
Value in_pool_layout(Builder& b, Value x, const Attrs& attrs, int count,
                     const std::function<Value(Value)>& body) {
  const std::string& layout = attrs.text("layout");
  const std::string& result_layout = attrs.text("out_layout");
  const Value result = body(change_layout(b, x, layout, channels_last(count)));
  return change_layout(b, result, channels_last(count), result_layout.empty() ? layout : result_layout);
}

Value relay_pool(Builder& b, Value data, const Attrs& attrs, int count, std::string_view kind) {
  return in_pool_layout(b, data, attrs, count, [&](Value x) {
    const Shape kernel = to_shape(per_axis(attrs, "pool_size", count));
    const core::Window window = window_of(attrs, count);
    return pool(b, x, kind, kernel, window,
                window_places(b, b.shape(x), kernel, window, attrs.flag("ceil_mode")));
  });
}

Op& with_pool_attrs(Op& op, int count) {
  return op.attr("pool_size")
      .attr("strides", Shape(count, 1))
      .attr("dilation", Shape(count, 1))
      .attr("padding", Shape(count, 0))
      .attr("layout", channels_first(count))
      .attr("out_layout", "")
      .attr("ceil_mode", false);
}

/// Grey-scale dilation: the greatest sum of an element and a weight. TVM pads with zeros.
Value dilation2d(Builder& b, const Values& args, const Attrs& attrs) {
  const DType dtype = attrs.dtype("out_dtype", b.dtype(args[0]));
  const std::string& layout = attrs.text("data_layout");
  const Value x = core::cast(b, change_layout(b, args[0], layout, "NHWC"), dtype);
  const Value weights = core::cast(b, change_layout(b, args[1], attrs.text("kernel_layout"), "HWI"), dtype);
  const core::Window window = window_of(attrs, 2, "dilations");
  const Shape kernel = part(b.shape(weights), 0, 2);
  const Value result = b.call("prim.max_plus", {x, weights},
                              {{"kernel", kernel},
                               {"strides", window.strides},
                               {"dilation", window.dilations},
                               {"padding", joined(window.before, window.after)},
                               {"lengths", window_places(b, b.shape(x), kernel, window)}});
  return change_layout(b, result, "NHWC", layout);
}

Tensor max_plus_rule(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor weights = call.inputs[1];
  const std::vector<PoolAxis> axes = pool_axes(call);
  const Shape kernel = call.attrs.dims("kernel");
  expect_same_type(x.dtype, weights.dtype, "data and weights");
  call.require(same_shape(weights.shape, joined(kernel, {x.shape.back()})), "cannot apply weights {} to {}",
               weights.shape, x.shape);
  return {x.dtype, joined({x.shape.front()}, call.attrs.dims("lengths"), {x.shape.back()}),
          [=](const Indices& at) {
            return reduce_box(Reduction::Max, kernel, [&](const Indices& tap) {
              Indices source = at;
              Expr inside = true;
              for (size_t i = 0; i < axes.size(); ++i) {
                source[i + 1] = axes[i].position(at[i + 1], tap[i]);
                inside = inside && within(source[i + 1], axes[i].length);
              }
              return guard(inside, x.at(source), Expr::integer(x.dtype, 0)) +
                     weights.at(joined(tap, {at.back()}));
            });
          }};
}

Value pool_at_once(Builder& b, Value x, std::string_view kind, const Shape& kernel,
                   const core::Window& window, const Shape& lengths) {
  return b.call("prim.pool", {x},
                {{"kind", std::string(kind)},
                 {"kernel", kernel},
                 {"strides", window.strides},
                 {"dilation", window.dilations},
                 {"padding", joined(window.before, window.after)},
                 {"lengths", lengths}});
}

/// Whether pooling one axis after another takes fewer steps, as it does for large windows that overlap.
bool separating_pays(const Shape& input, const Shape& kernel, const Shape& lengths) {
  constexpr double kStepsToStore = 6;
  double at_once = 1;
  double separately = 0;
  // The size of an axis's result, as a multiple of the last one's.
  double excess = 1;
  for (size_t i = kernel.size(); i-- > 0;) {
    const auto taps = static_cast<double>(estimate(kernel[i]));
    at_once *= taps;
    separately += excess * (taps + kStepsToStore);
    excess *= static_cast<double>(estimate(input[i + 1])) /
              static_cast<double>(std::max<int64_t>(estimate(lengths[i]), 1));
  }
  return separately < at_once;
}

Value pool_axis_by_axis(Builder& b, Value x, std::string_view kind, const Shape& kernel,
                        const core::Window& window, const Shape& lengths) {
  const int count = static_cast<int>(kernel.size());
  const DType dtype = b.dtype(x);
  if (kind != "max") x = widen(b, x);
  for (int i = 0; i < count; ++i) {
    core::Window line{std::vector<int64_t>(count, 1), std::vector<int64_t>(count, 1),
                      with_length(Shape(count, 0), i, window.before[i]),
                      with_length(Shape(count, 0), i, window.after[i])};
    line.strides[i] = window.strides[i];
    line.dilations[i] = window.dilations[i];
    x = pool_at_once(b, x, kind, with_length(Shape(count, 1), i, kernel[i]), line,
                     with_length(part(b.shape(x), 1, count + 1), i, lengths[i]));
  }
  return core::cast(b, x, dtype);
}

constexpr const char* kStrideWarning =
    "`strides` is 1 by default, as in ONNX, where PyTorch steps by the window's size.";

const char* pooled_noun(std::string_view kind) { return kind == "max" ? "maximum" : "mean"; }

}  // namespace

Value pool(Builder& b, Value x, std::string_view kind, const Shape& kernel, const core::Window& window,
           const Shape& lengths) {
  const int count = static_cast<int>(kernel.size());
  expect_rank(b.shape(x), count + 2, "data");
  const Shape padding = joined(window.before, window.after);
  const bool global = kernel == part(b.shape(x), 1, count + 1) && lengths == Shape(count, 1) &&
                      padding == Shape(padding.size(), 0) && to_shape(window.dilations) == Shape(count, 1);
  if (global && is_float(b.dtype(x)))
    return core::reduce(b, x, kind.ends_with("avg") ? "mean" : kind, axis_range(1, count + 1), true);
  // An average of integers would be truncated once for each axis.
  const bool separates =
      (kind == "max" || is_float(b.dtype(x))) && separating_pays(b.shape(x), kernel, lengths);
  return (separates ? pool_axis_by_axis : pool_at_once)(b, x, kind, kernel, window, lengths);
}

Op& with_average_pool_attrs(Op& op, int count) {
  return with_pool_attrs(op, count).attr("count_include_pad", false);
}

void define_pool_ops(OpTable& ops) {
  const auto windowed = [&](const char* name, int inputs) -> Op& {
    return ops.add(name, inputs)
        .attr("kernel")
        .attr("strides")
        .attr("dilation")
        .attr("padding")
        .attr("lengths");
  };
  windowed("prim.pool", 1)
      .describes("data",
                 "Takes the \"max\", \"sum\", \"avg\" or \"padded_avg\" of each window of (batch, "
                 "spatial..., channels).")
      .attr("kind")
      .computes(pool_rule);
  windowed("prim.max_plus", 2)
      .describes("data, weight", "As `image.dilation2d`, with channels last.")
      .computes(max_plus_rule);
  ops.add("prim.adaptive_pool", 1)
      .describes(
          "data",
          "Takes the \"max\" or \"avg\" of windows that divide (batch, spatial..., channels) into `lengths`.")
      .attr("kind")
      .attr("lengths")
      .computes(adaptive_pool_rule);

  for (int count = 1; count <= 3; ++count) {
    const std::string suffix = "_pool" + std::to_string(count) + "d";
    with_pool_attrs(ops.add("nn.max" + suffix, 1), count)
        .describes("data", "Gives the maximum of each window of `pool_size`.")
        .warns(kStrideWarning)
        .decomposes([count](Builder& b, const Values& args, const Attrs& attrs) {
          return relay_pool(b, args[0], attrs, count, "max");
        });
    with_average_pool_attrs(ops.add("nn.avg" + suffix, 1), count)
        .describes("data",
                   "Gives the mean of each window of `pool_size`, where the padding counts only if "
                   "`count_include_pad`.")
        .warns(kStrideWarning)
        .decomposes([count](Builder& b, const Values& args, const Attrs& attrs) {
          return relay_pool(b, args[0], attrs, count, attrs.flag("count_include_pad") ? "padded_avg" : "avg");
        });
    for (const char* kind : {"max", "avg"}) {
      ops.add("nn.adaptive_" + (kind + suffix), 1)
          .describes(
              "data",
              fmt::format("Covers the spatial axes with `output_size` windows, and gives the {} of each.",
                          pooled_noun(kind)))
          .warns("Without `output_size`, nothing is pooled: the result has the size of the input.")
          .attr("output_size", list({}))
          .attr("layout", channels_first(count))
          .attr("out_layout", "")
          .decomposes([count, kind](Builder& b, const Values& args, const Attrs& attrs) {
            return in_pool_layout(b, args[0], attrs, count, [&](Value x) {
              return adaptive_pool(b, x, kind, attrs.dims("output_size"));
            });
          });
    }
  }
  for (const char* kind : {"max", "avg"}) {
    ops.add(std::string("nn.global_") + kind + "_pool2d", 1)
        .describes("data",
                   fmt::format("Gives the {} over the height and the width, which stay with length 1.",
                               pooled_noun(kind)))
        .attr("layout", "NCHW")
        .attr("out_layout", "")
        .decomposes([kind](Builder& b, const Values& args, const Attrs& attrs) {
          return in_pool_layout(b, args[0], attrs, 2,
                                [&](Value x) { return adaptive_pool(b, x, kind, {1}); });
        });
  }
  ops.add("image.dilation2d", 2)
      .describes("data, weight",
                 "Gives the greatest sum of an element and its weight in each window, for each channel, with "
                 "zeros as padding.")
      .attr("strides", list({1, 1}))
      .attr("padding", list({0, 0}))
      .attr("dilations", list({1, 1}))
      .attr("data_layout", "NCHW")
      .attr("kernel_layout", "IHW")
      .attr("out_dtype", "")
      .decomposes(dilation2d);
}

}  // namespace relay::compiler
