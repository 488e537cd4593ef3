// Convolutions: plain, transposed and deformable. All three end in core.conv.

#include "compiler/ops/common.h"
#include "compiler/ops/image/sampling.h"
#include "compiler/ops/window/relay_forms.h"
#include "compiler/ops/window/window.h"

namespace relay::compiler {
namespace {

/// Each axis that samples both ways doubles the size of a deformable convolution's rule.
constexpr int kMaxDeformableAxes = 4;

Shape spatial_part(const Shape& shape) { return part(shape, 1, shape.size() - 1); }

/// Checks the attributes that only repeat what the weights' shape says.
void check_declared(Builder& b, const Attrs& attrs, const Shape& weights, const Dim& channels) {
  if (attrs.has("channels")) {
    b.require(equal(attrs.dim("channels"), channels), "has channels={}, but its weights give {}",
              attrs.dim("channels"), channels);
  }
  if (const Shape declared = attrs.dims("kernel_size"); !declared.empty()) {
    b.require(same_shape(declared, spatial_part(weights)), "has kernel_size={}, but its weights give {}",
              declared, spatial_part(weights));
  }
}

Value conv(Builder& b, const Values& args, const Attrs& attrs, int count) {
  const Convolution c(b, args[0], args[1], attrs, count);
  const DType dtype = attrs.dtype("out_dtype", b.dtype(c.x));
  return to_result_layout(b, core::conv(b, c.x, c.weights, c.window, c.groups, dtype), attrs);
}

Value conv_transpose(Builder& b, const Values& args, const Attrs& attrs, int count) {
  const Value x = change_layout(b, args[0], attrs.text("data_layout"), channels_last(count));
  const Value weights =
      change_layout(b, args[1], attrs.text("kernel_layout"), "I" + spatial_letters(count) + "O");
  const int64_t groups = positive(attrs, "groups");
  check_declared(b, attrs, b.shape(weights), b.shape(weights).back() * groups);
  core::Window window = window_of(attrs, count);
  Shape extra = attrs.dims("output_padding");
  if (extra.size() == 1) extra = Shape(count, extra[0]);
  expect_rank(extra, count, "an output_padding");
  expect_between(extra, -kMaxWindow, kMaxWindow, "output_padding");
  for (int i = 0; i < count; ++i) window.after[i] = window.after[i] - extra[i];
  return to_result_layout(
      b, transposed_conv(b, x, weights, window, groups, attrs.dtype("out_dtype", b.dtype(x))), attrs);
}

/// Splits each spatial axis of transposed weights into taps and `strides` phases, with the taps reversed:
/// (groups * phases... * output channels / groups, taps..., input channels / groups).
Value phase_weights(Builder& b, Value weights, const core::Window& window, int64_t groups) {
  const int count = b.rank(weights) - 2;
  Shape spacing(count + 2, 1);
  for (int i = 0; i < count; ++i) spacing[i + 1] = window.strides[i] == 1 ? 1 : window.dilations[i];
  if (spacing != Shape(count + 2, 1)) weights = b.call("nn.dilate", {weights}, {{"strides", spacing}});

  const Shape& shape = b.shape(weights);
  const Dim inputs = floor_div(shape.front(), groups);
  Shape taps;
  Shape split{groups, inputs};
  Shape missing(count + 2, 0);
  for (int i = 0; i < count; ++i) {
    taps.push_back(ceil_div(shape[i + 1], window.strides[i]));
    missing[i + 1] = taps[i] * window.strides[i] - shape[i + 1];
    split = joined(split, {taps[i], window.strides[i]});
  }
  split.push_back(shape.back());
  const Shape none(count + 2, 0);
  Value result = missing == none
                     ? weights
                     : core::pad(b, weights, none, missing, "constant", b.scalar(b.dtype(weights), 0));

  core::Axes order{0};
  for (int i = 0; i < count; ++i) order.push_back(3 + 2 * i);
  order.push_back(2 + 2 * count);
  for (int i = 0; i < count; ++i) order.push_back(2 + 2 * i);
  order.push_back(1);
  result = core::transpose(b, core::reshape(b, result, split), order);
  result = core::reshape(b, result,
                         joined({product(to_shape(window.strides)) * groups * shape.back()}, taps, {inputs}));
  for (int i = 0; i < count; ++i) result = b.call("reverse", {result}, {{"axis", i + 1}});
  return result;
}

/// Moves the phases from among the channels to their places along the spatial axes.
Value interleave_phases(Builder& b, Value x, const std::vector<int64_t>& strides, int64_t groups,
                        const Dim& group_channels) {
  const int count = b.rank(x) - 2;
  if (to_shape(strides) == Shape(count, 1)) return x;
  const Shape places = part(b.shape(x), 0, count + 1);
  core::Axes order{0};
  Shape merged{places[0]};
  for (int i = 0; i < count; ++i) {
    order = joined(order, {1 + i, count + 2 + i});
    merged.push_back(places[i + 1] * strides[i]);
  }
  const Value split =
      core::reshape(b, x, joined(joined(places, {groups}), to_shape(strides), {group_channels}));
  return core::reshape(b, core::transpose(b, split, joined(order, {count + 1, 2 * count + 2})),
                       joined(merged, {group_channels * groups}));
}

/// What each tap of a deformable convolution sees: (batch, places..., taps, channels).
Tensor deformed_taps(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const Tensor offsets = call.inputs[1];
  const std::optional<Tensor> mask = call.inputs.size() > 2 ? std::optional(call.inputs[2]) : std::nullopt;
  const Shape kernel = call.attrs.dims("kernel");
  const int count = static_cast<int>(kernel.size());
  if (count > kMaxDeformableAxes) fail("cannot have more than {} spatial axes", kMaxDeformableAxes);
  expect_rank(x.shape, count + 2, "data");
  expect_rank(offsets.shape, count + 2, "offsets");
  expect_float(x.dtype, "data");
  const core::Window window = window_of(call.attrs, count);
  const int64_t groups = positive(call.attrs, "offset_groups");
  const Dim taps = product(kernel);
  const Shape places = joined({x.shape[0]}, spatial_part(offsets.shape));
  call.require(equal(floor_mod(x.shape.back(), groups), 0), "cannot split {} channels into {} groups",
               x.shape.back(), groups);
  call.require(same_shape(offsets.shape, joined(places, {taps * groups * count})),
               "needs {} offsets at each of {} places, not {}", taps * groups * count, places, offsets.shape);
  if (mask)
    call.require(same_shape(mask->shape, joined(places, {taps * groups})),
                 "needs {} mask values at each of {} places, not {}", taps * groups, places, mask->shape);
  const bool hard_start = call.attrs.flag("hard_start");
  const DType working = widened(x.dtype);
  return {x.dtype, joined(places, {taps, x.shape.back()}), [=](const Indices& at) {
            const Indices place = part(at, 0, count + 1);
            const Indices tap = unflatten(at[count + 1], kernel);
            const Expr group =
                groups == 1 ? Expr(0) : floor_div(at.back(), floor_div(x.shape.back(), groups));
            const Expr slot = group * taps + at[count + 1];
            std::vector<Taps> axes;
            Expr started = true;
            for (int i = 0; i < count; ++i) {
              const Expr plain =
                  place[i + 1] * window.strides[i] + tap[i] * window.dilations[i] - window.before[i];
              const Expr moved =
                  cast(working, plain) + cast(working, offsets.at(joined(place, {slot * count + i})));
              if (hard_start) started = started && moved >= 0;
              axes.push_back(linear_taps(moved));
            }
            const Expr mixed = interpolate(axes, [&](const Indices& position) {
              return pixel_or_zero(x, at[0], position, at.back(), working);
            });
            const Expr value = select(started, mixed, Expr::integer(working, 0));
            return cast(x.dtype, mask ? value * cast(working, mask->at(joined(place, {slot}))) : value);
          }};
}

Value deformable_conv2d(Builder& b, const Values& args, const Attrs& attrs) {
  const Convolution c(b, args[0], args[2], attrs, 2);
  const Value offsets = change_layout(b, args[1], attrs.text("data_layout"), "NHWC");
  const Value result = deformable_conv(b, c.x, c.weights, offsets, std::nullopt, c.window, c.groups,
                                       positive(attrs, "deformable_groups"), true);
  return to_result_layout(b, core::cast(b, result, attrs.dtype("out_dtype", b.dtype(c.x))), attrs);
}

Op& with_shared_attrs(Op& op, int count) {
  return op.attr("strides", Shape(count, 1))
      .attr("padding", Shape(count, 0))
      .attr("dilation", Shape(count, 1))
      .attr("groups", 1)
      .attr("channels", std::nullopt)
      .attr("kernel_size", std::nullopt)
      .attr("data_layout", channels_first(count))
      .attr("out_layout", "")
      .attr("out_dtype", "");
}

}  // namespace

Convolution::Convolution(Builder& b, Value data, Value kernel, const Attrs& attrs, int count)
    : x(change_layout(b, data, attrs.text("data_layout"), channels_last(count))),
      weights(change_layout(b, kernel, attrs.text("kernel_layout"), "O" + spatial_letters(count) + "I")),
      window(window_of(attrs, count)),
      groups(positive(attrs, "groups")) {
  // TVM may give depthwise weights as (channels, window..., multiplier).
  const Shape& shape = b.shape(weights);
  const bool multiplies = b.shape(x).back() == groups ||
                          (attrs.has("channels") && attrs.dim("channels") == shape.back() * groups);
  if (groups > 1 && multiplies && shape.front() == groups && shape.back() != 1) {
    const Value by_channel = core::transpose(b, weights, joined({0, count + 1}, axis_range(1, count + 1)));
    weights = core::reshape(b, by_channel, joined({shape.back() * groups}, spatial_part(shape), {1}));
  }
  check_declared(b, attrs, b.shape(weights), b.shape(weights).front());
}

Value to_result_layout(Builder& b, Value result, const Attrs& attrs) {
  const std::string& layout = attrs.text(attrs.text("out_layout").empty() ? "data_layout" : "out_layout");
  return change_layout(b, result, channels_last(b.rank(result) - 2), layout);
}

// Results a stride apart share a phase, and so the same few taps. One plain convolution computes every
// phase as channels of its own, and multiplies no zeros between the input's elements.
Value transposed_conv(Builder& b, Value x, Value weights, const core::Window& window, int64_t groups,
                      DType dtype) {
  const Shape& input = b.shape(x);
  const Shape& kernel = b.shape(weights);
  const int count = static_cast<int>(window.strides.size());
  expect_rank(input, count + 2, "data");
  expect_rank(kernel, count + 2, "weights");
  expect_between(spatial_part(kernel), 0, kMaxWindow, "a window's size");
  if (groups < 1) fail("cannot have {} groups", groups);
  b.require(equal(input.back(), kernel.front()) && equal(floor_mod(input.back(), groups), 0),
            "cannot apply weights for {} input channels, in {} groups, to {} channels", kernel.front(),
            groups, input.back());
  const Value phased = phase_weights(b, weights, window, groups);

  core::Window plain{std::vector<int64_t>(count, 1), {}, {}, {}};
  Shape begin{0};
  Shape shape{input[0]};
  for (int i = 0; i < count; ++i) {
    const int64_t stride = window.strides[i];
    const Dim span = (kernel[i + 1] - 1) * window.dilations[i] + 1;
    plain.dilations.push_back(stride == 1 ? window.dilations[i] : 1);
    const Dim reach = (b.shape(phased)[i + 1] - 1) * plain.dilations[i];
    const Dim skipped = min(floor_div(window.before[i], stride), reach);
    plain.before.push_back(reach - skipped);
    plain.after.push_back(max(ceil_div(span - stride - window.after[i], stride), 0));
    begin.push_back(window.before[i] - skipped * stride);
    shape.push_back((input[i + 1] - 1) * stride + span - window.before[i] - window.after[i]);
    b.require(shape.back() >= 0, "would give a length of {}: the padding is too large", shape.back());
  }
  const Value full = interleave_phases(b, core::conv(b, x, phased, plain, groups, dtype), window.strides,
                                       groups, kernel.back());
  shape.push_back(kernel.back() * groups);
  return shape == b.shape(full) ? full : core::slice(b, full, joined(begin, {0}), Shape(count + 2, 1), shape);
}

Value deformable_conv(Builder& b, Value x, Value weights, Value offsets, std::optional<Value> mask,
                      const core::Window& window, int64_t groups, int64_t offset_groups, bool hard_start) {
  const Shape& filters = b.shape(weights);
  expect_rank(filters, static_cast<int>(window.strides.size()) + 2, "weights");
  expect_rank(b.shape(offsets), b.rank(weights), "offsets");
  const Shape kernel = spatial_part(filters);
  const Shape places = window_places(b, b.shape(x), kernel, window);
  b.require(same_shape(spatial_part(b.shape(offsets)), places), "needs offsets at {} places, not {}", places,
            spatial_part(b.shape(offsets)));
  const Value seen = b.call("prim.deformed_taps", mask ? Values{x, offsets, *mask} : Values{x, offsets},
                            {{"kernel", kernel},
                             {"strides", window.strides},
                             {"dilation", window.dilations},
                             {"padding", window.before},
                             {"offset_groups", offset_groups},
                             {"hard_start", hard_start}});
  const Dim batch = b.shape(x)[0];
  const Dim taps = product(kernel);
  const Value rows = core::reshape(b, seen, {batch, product(places), taps, b.shape(x).back()});
  const Value row_weights = core::reshape(b, weights, {filters.front(), 1, taps, filters.back()});
  const Value result = core::conv(b, rows, row_weights, {{1, 1}, {1, 1}, {0, 0}, {0, 0}}, groups, b.dtype(x));
  return core::reshape(b, result, joined({batch}, places, {filters.front()}));
}

Op& with_conv_attrs(Op& op, int count) {
  return with_shared_attrs(op, count).attr("kernel_layout", "OI" + spatial_letters(count));
}

Op& with_transposed_conv_attrs(Op& op, int count) {
  return with_shared_attrs(op, count)
      .attr("kernel_layout", "IO" + spatial_letters(count))
      .attr("output_padding", Shape(count, 0));
}

void define_conv_ops(OpTable& ops) {
  for (int count = 1; count <= 3; ++count) {
    const std::string name = "nn.conv" + std::to_string(count) + "d";
    with_conv_attrs(ops.add(name, 2), count)
        .describes("data, weight",
                   "Convolves `data` with `weight`, without a bias; `padding` has one number, one for each "
                   "spatial axis, or all those before and then all those after.")
        .decomposes([count](Builder& b, const Values& args, const Attrs& attrs) {
          return conv(b, args, attrs, count);
        });
    with_transposed_conv_attrs(ops.add(name + "_transpose", 2), count)
        .describes("data, weight",
                   "Gives the transposed convolution, which spreads `data` by `strides`; `padding` is cut "
                   "off the result, and `output_padding` is added at its end.")
        .decomposes([count](Builder& b, const Values& args, const Attrs& attrs) {
          return conv_transpose(b, args, attrs, count);
        });
  }
  with_conv_attrs(ops.add("nn.deformable_conv2d", 3), 2)
      .describes("data, offsets, weight",
                 "As `nn.conv2d`, with each tap moved by a (y, x) pair from the channels of `offsets`, and "
                 "read by interpolation.")
      .attr("deformable_groups", 1)
      .decomposes(deformable_conv2d);
  ops.add("prim.deformed_taps", 2, 3)
      .describes(
          "data, offsets[, mask]",
          "Gives what each tap of a deformable convolution reads, as (batch, places..., taps, channels).")
      .attr("kernel")
      .attr("strides")
      .attr("dilation")
      .attr("padding")
      .attr("offset_groups")
      .attr("hard_start", false)
      .computes(deformed_taps);
}

}  // namespace relay::compiler
