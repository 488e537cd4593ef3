// Convolution and pooling. The compiler's operators keep channels last; passes cancel the transposes.

#include "compiler/onnx/window.h"

#include "compiler/onnx/converter.h"
#include "compiler/onnx/sizes.h"
#include "compiler/ops/window/window.h"

namespace relay::compiler::onnx {
namespace {

/// Takes operands in ONNX's layouts, and gives the result with its channels last.
Var convolve(Var x, Var weights, const core::Window& window, int64_t groups) {
  return x.with(core::conv(x.builder(), x.move_axis(1, -1), weights.move_axis(1, -1), window, groups,
                           widened(x.dtype())));
}

/// Takes a result with its channels last, and gives it ONNX's layout and the input's type.
Var finish_convolution(const NodeCall& call, Var sums, Var bias) {
  if (bias) {
    call.b.require(equal(bias.size(), sums.dim(-1)), "a bias of shape {} does not fit {} channels",
                   bias.shape(), sums.dim(-1));
    sums = sums + bias.reshape({sums.dim(-1)}).cast(sums.dtype());
  }
  return sums.cast(call.input(0).dtype()).move_axis(-1, 1);
}

Var convolution(const NodeCall& call) {
  const Var x = call.input(0);
  const Var weights = call.input(1);
  expect_same_type(x.dtype(), weights.dtype(), "the input and the weights");
  const core::Window window = window_over(call, spatial_shape(x), kernel_of(call, weights));
  return finish_convolution(call, convolve(x, weights, window, call.positive("group", 1)), call.optional(2));
}

Var transposed_convolution(const NodeCall& call) {
  const Var x = call.input(0);
  const Var weights = call.input(1, x.rank());
  const Shape input = spatial_shape(x);
  const Shape kernel = kernel_of(call, weights);
  const size_t count = input.size();
  core::Window window = explicit_window(call, count);
  const std::vector<int64_t> extra = call.integers("output_padding", count, 0);
  const std::string_view mode = call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  Shape wanted = call.has("output_shape") ? to_shape(call.integers("output_shape")) : Shape();
  if (wanted.size() == count + 2) wanted = part(wanted, 2);
  if (!wanted.empty()) expect_rank(wanted, static_cast<int>(count), "'output_shape'");
  for (size_t axis = 0; axis < count; ++axis) {
    if (!wanted.empty() || mode.starts_with("SAME")) {
      const Dim full = (input[axis] - 1) * window.strides[axis] + span_of(window, kernel, axis) + extra[axis];
      // As in ONNX Runtime, only `output_shape` can make the result longer than the full one.
      const Dim cut =
          wanted.empty() ? max(full - input[axis] * window.strides[axis], 0) : full - wanted[axis];
      window.before[axis] = max(mode == "SAME_UPPER" ? floor_div(cut, 2) : ceil_div(cut, 2), 0);
      window.after[axis] = cut - window.before[axis];
    }
    window.after[axis] = window.after[axis] - extra[axis];
  }
  const Value sums = transposed_conv(call.b, x.move_axis(1, -1), weights.move_axis(1, -1), window,
                                     call.positive("group", 1), widened(x.dtype()));
  return finish_convolution(call, call.var(sums), call.optional(2));
}

Var deformable_convolution(const NodeCall& call) {
  const Var x = call.input(0);
  const auto channels_last = [&](size_t index) -> Value {
    return call.input(index, x.rank()).move_axis(1, -1);
  };
  const Value sums = deformable_conv(call.b, channels_last(0), channels_last(1), channels_last(2),
                                     call.optional(4) ? std::optional(channels_last(4)) : std::nullopt,
                                     explicit_window(call, kernel_of(call, call.input(1, x.rank())).size()),
                                     call.positive("group", 1), call.positive("offset_group", 1));
  return finish_convolution(call, call.var(sums), call.optional(3));
}

Vars causal_convolution(const NodeCall& call) {
  const Var x = call.input(0, 3);
  const Var weights = call.input(1, 3);
  const int64_t dilation = call.positive("dilation", 1);
  expect_between(Shape{dilation}, 1, kMaxWindow, "'dilation'");
  const Shape state_shape = {x.dim(0), weights.dim(0), as_size(call.b, weights.dim(2) - 1) * dilation};
  const Var padded = concat(
      {call.optional(3) ? call.input(3).reshape(state_shape) : full(call.b, x.dtype(), state_shape, 0), x},
      2);
  const Var sums = convolve(padded, weights, {{1}, {dilation}, {0}, {0}},
                            fixed_length(weights.dim(0), "the number of channels"));
  Var result = finish_convolution(call, sums, call.optional(2));
  if (call.choice("activation", {"none", "silu", "swish"}) != "none") result = result.call("onnx.swish");
  return {result, padded.slice(2, x.dim(2), state_shape[2])};
}

struct Pooling {
  explicit Pooling(const NodeCall& call) : kernel(to_shape(call.integers("kernel_shape"))) {
    const Shape input = spatial_shape(call.input(0));
    window = window_over(call, input, kernel);
    for (size_t axis = 0; axis < input.size(); ++axis) {
      const Dim length = call.flag("ceil_mode") ? places_rounded_up(input, axis)
                                                : places_rounded_down(input, axis, call.opset);
      call.b.require(length >= 0, "a window of {} does not fit in {}", kernel, input);
      lengths.push_back(length);
    }
  }

  Var operator()(Var x, std::string_view kind) const {
    return x.with(pool(x.builder(), x.move_axis(1, -1), kind, kernel, window, lengths)).move_axis(-1, 1);
  }

  Shape kernel;
  core::Window window;
  Shape lengths;

 private:
  /// How far the window can move. It is negative if the window is longer than the padded input.
  Dim slack(const Shape& input, size_t axis) const {
    return input[axis] + window.before[axis] + window.after[axis] - span_of(window, kernel, axis);
  }

  /// Rounding up adds no window that would start in the padding at the end.
  Dim places_rounded_up(const Shape& input, size_t axis) const {
    const int64_t stride = window.strides[axis];
    return min(ceil_div(slack(input, axis), stride) + 1, ceil_div(input[axis] + window.before[axis], stride));
  }

  /// As in ONNX Runtime, a window that is too long by less than a stride still has one place. Before opset
  /// 19, its overhang counts as padding.
  Dim places_rounded_down(const Shape& input, size_t axis, int64_t opset) {
    const int64_t stride = window.strides[axis];
    const Dim room = slack(input, axis);
    const Dim places = floor_div(room, stride) + 1;
    if (stride == 1 || provably(room >= 0) || provably(room >= input[axis] - 1)) return places;
    if (opset < 19) window.after[axis] = window.after[axis] + max(-room, 0);
    return max(places, input[axis] > 0 && room > -stride);
  }
};

Vars max_pool(const NodeCall& call) {
  const Pooling pooling(call);
  const Var greatest = pooling(call.input(0), "max");
  if (!call.wants_output(1)) return {greatest};
  return {greatest, call.input(0).call("onnx.max_pool_indices", {greatest},
                                       {{"kernel", pooling.kernel},
                                        {"strides", pooling.window.strides},
                                        {"dilations", pooling.window.dilations},
                                        {"before", pooling.window.before},
                                        {"column_major", call.flag("storage_order")}})};
}

/// Over all the spatial axes.
Var reduce_globally(Var x, std::string_view kind) {
  const int count = static_cast<int>(spatial_shape(x).size());
  return x.move_axis(1, -1)
      .reduce(kind, axis_range(1, count + 1), false)
      .reshape(joined(part(x.shape(), 0, 2), Shape(count, 1)));
}

Var lp_pool(const NodeCall& call, const std::function<Var(Var)>& sum) {
  const Var x = call.input(0).widened();
  const auto p = static_cast<double>(call.positive("p", 2));
  const Var total = sum(x.call("abs").call("onnx.power", {x.number(p)}));
  return total.call("onnx.power", {x.number(1 / p)}).cast(call.input(0).dtype());
}

Var max_unpool(const NodeCall& call) {
  const Var x = call.input(0);
  const Shape input = spatial_shape(x);
  const Shape kernel = to_shape(call.integers("kernel_shape", input.size(), 1));
  const core::Window window = explicit_window(call, input.size());
  Shape shape = part(x.shape(), 0, 2);
  for (size_t axis = 0; axis < input.size(); ++axis) {
    shape.push_back((input[axis] - 1) * window.strides[axis] + span_of(window, kernel, axis) -
                    window.before[axis] - window.after[axis]);
  }
  // As in ONNX Runtime, the indices are offsets into `output_shape`: the shape of what was pooled.
  shape = as_sizes(call.b, call.optional(2) ? list_entries(call.input(2)) : shape);
  expect_rank(shape, x.rank(), "output_shape");
  const Var zeros = full(call.b, x.dtype(), {product(shape)}, 0);
  return zeros.call("scatter_elements", {call.input(1).reshape({x.size()}), x.flattened()}).reshape(shape);
}

/// Adds each element of each block into its place in the padded image, then crops that.
Var columns_to_image(const NodeCall& call) {
  Builder& b = call.b;
  const Var x = call.input(0, 3);
  const Shape image = as_sizes(b, list_entries(call.input(1)));
  const Shape block = as_sizes(b, list_entries(call.input(2)));
  const int count = static_cast<int>(image.size());
  expect_rank(block, count, "block_shape");
  const core::Window window = explicit_window(call, count);
  Shape padded;
  Var offsets = call.var(b.from_dim(0));
  for (int axis = 0; axis < count; ++axis) {
    padded.push_back(image[axis] + window.before[axis] + window.after[axis]);
    const Dim places =
        as_size(b, floor_div(padded.back() - span_of(window, block, axis), window.strides[axis]) + 1);
    offsets = offsets * offsets.number(padded.back()) +
              (iota(b, block[axis]) * offsets.number(Dim(window.dilations[axis]))).along(axis, 2 * count) +
              (iota(b, places) * offsets.number(Dim(window.strides[axis]))).along(count + axis, 2 * count);
  }
  const Shape planes = {x.dim(0), floor_div(x.dim(1), product(block))};
  const Var updates = x.reshape(joined(planes, {offsets.size()}));
  const Var sums = full(b, x.dtype(), joined(planes, {product(padded)}), 0)
                       .call("scatter_elements", {offsets.flattened().broadcast_to(updates.shape()), updates},
                             {{"axis", 2}, {"reduction", "add"}});
  return call.var(core::slice(b, sums.reshape(joined(planes, padded)), joined({0, 0}, window.before),
                              Shape(count + 2, 1), joined(planes, image)));
}

}  // namespace

void add_window_converters(Converters& table) {
  table["Conv"] = convolution;
  table["ConvTranspose"] = transposed_convolution;
  table["DeformConv"] = deformable_convolution;
  table["CausalConvWithState"] = causal_convolution;
  table["MaxPool"] = max_pool;
  table["AveragePool"] = [](const NodeCall& call) {
    return Pooling(call)(call.input(0), call.flag("count_include_pad") ? "padded_avg" : "avg");
  };
  table["LpPool"] = [](const NodeCall& call) {
    return lp_pool(call, [&](Var x) { return Pooling(call)(x, "sum"); });
  };
  table["GlobalAveragePool"] = [](const NodeCall& call) { return reduce_globally(call.input(0), "mean"); };
  table["GlobalMaxPool"] = [](const NodeCall& call) { return reduce_globally(call.input(0), "max"); };
  table["GlobalLpPool"] = [](const NodeCall& call) {
    return lp_pool(call, [](Var x) { return reduce_globally(x, "sum"); });
  };
  table["MaxUnpool"] = max_unpool;
  table["Col2Im"] = columns_to_image;
}

}  // namespace relay::compiler::onnx
