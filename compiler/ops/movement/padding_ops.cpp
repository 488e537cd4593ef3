// Padding, and moving blocks between the spatial axes and the batch or the channels.

#include "compiler/ops/common.h"
#include "compiler/ops/window/window.h"

namespace relay::compiler {
namespace {

/// `widths` alternates the amounts before and after each axis.
Value pad(Builder& b, Value x, const Shape& widths, std::string_view mode, Value fill) {
  if (widths.size() != 2 * b.shape(x).size()) {
    fail("needs two widths for each axis of {}, not {} in all", to_string(b.shape(x)), widths.size());
  }
  if (widths == Shape(widths.size(), 0)) return x;
  Shape before;
  Shape after;
  for (size_t i = 0; i < widths.size(); ++i) (i % 2 == 0 ? before : after).push_back(widths[i]);
  return core::pad(b, x, before, after, mode, as_scalar(b, fill, b.dtype(x)));
}

const std::string& pad_mode(const Attrs& attrs) {
  attrs.choice("pad_mode", {"constant", "edge", "reflect"});
  return attrs.text("pad_mode");
}

Tensor dilate(TensorCall& call) {
  const Tensor x = call.inputs[0];
  const std::vector<int64_t> strides = per_axis(call.attrs, "strides", x.rank());
  const Expr fill = Expr::number(x.dtype, call.attrs.number("dilation_value"));
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis)
    shape.push_back(max((x.shape[axis] - 1) * strides[axis] + 1, 0));
  return {x.dtype, shape, [=](const Indices& at) {
            Indices source;
            Expr present = true;
            for (int axis = 0; axis < x.rank(); ++axis) {
              source.push_back(floor_div(at[axis], strides[axis]));
              present = present && floor_mod(at[axis], strides[axis]) == 0;
            }
            return select(present, x.at(source), fill);
          }};
}

Dim divided(Builder& b, const Dim& length, const Dim& block) {
  b.require(equal(floor_mod(length, block), 0), "cannot divide a length of {} into blocks of {}", length,
            block);
  return floor_div(length, block);
}

Value shuffle(Builder& b, Value x, const Shape& split, const core::Axes& order, const Shape& merged) {
  return core::reshape(b, core::transpose(b, core::reshape(b, x, split), order), merged);
}

Value depth_to_space(Builder& b, const Values& args, const Attrs& attrs) {
  const Value x = change_layout(b, args[0], attrs.text("layout"), "NHWC");
  const Shape& s = b.shape(x);
  const Dim block = positive(attrs, "block_size");
  const Dim channels = divided(b, s[3], block * block);
  const Shape merged{s[0], s[1] * block, s[2] * block, channels};
  const Value result =
      attrs.choice("mode", {"DCR", "CRD", "CDR"}) == 0
          ? shuffle(b, x, {s[0], s[1], s[2], block, block, channels}, {0, 1, 3, 2, 4, 5}, merged)
          : shuffle(b, x, {s[0], s[1], s[2], channels, block, block}, {0, 1, 4, 2, 5, 3}, merged);
  return change_layout(b, result, "NHWC", attrs.text("layout"));
}

Value space_to_depth(Builder& b, const Values& args, const Attrs& attrs) {
  const Value x = change_layout(b, args[0], attrs.text("layout"), "NHWC");
  const Shape& s = b.shape(x);
  const Dim block = positive(attrs, "block_size");
  const Dim height = divided(b, s[1], block);
  const Dim width = divided(b, s[2], block);
  const Value result = shuffle(b, x, {s[0], height, block, width, block, s[3]}, {0, 1, 3, 2, 4, 5},
                               {s[0], height, width, s[3] * block * block});
  return change_layout(b, result, "NHWC", attrs.text("layout"));
}

Shape block_shape(Builder& b, Value x, const Attrs& attrs) {
  const int count = static_cast<int>(attrs.dims("block_shape").size());
  expect_min_rank(b.shape(x), count + 1, "data");
  return to_shape(per_axis(attrs, "block_shape", count));
}

/// The widths of the blocked axes, with zeros for the batch and the axes that follow.
Shape all_widths(const Attrs& attrs, std::string_view name, size_t count, size_t rank) {
  const Shape widths = attrs.dims(name);
  if (widths.size() != 2 * count) fail("needs {} pairs in {}", count, name);
  return joined({0, 0}, widths, Shape(2 * (rank - count - 1), 0));
}

Value space_to_batch(Builder& b, const Values& args, const Attrs& attrs) {
  const Shape blocks = block_shape(b, args[0], attrs);
  const int count = static_cast<int>(blocks.size());
  const Value x = pad(b, args[0], all_widths(attrs, "paddings", count, b.rank(args[0])), "constant",
                      b.scalar(b.dtype(args[0]), attrs.number("pad_value")));
  const Shape& shape = b.shape(x);
  const Shape rest = part(shape, count + 1);
  Shape split{shape[0]};
  Shape merged{shape[0] * product(blocks)};
  core::Axes offsets;
  core::Axes places{0};
  for (int i = 0; i < count; ++i) {
    merged.push_back(divided(b, shape[i + 1], blocks[i]));
    split = joined(split, {merged.back(), blocks[i]});
    places.push_back(1 + 2 * i);
    offsets.push_back(2 + 2 * i);
  }
  return shuffle(b, x, joined(split, {product(rest)}), joined(offsets, places, {1 + 2 * count}),
                 joined(merged, rest));
}

Value batch_to_space(Builder& b, const Values& args, const Attrs& attrs) {
  const Shape blocks = block_shape(b, args[0], attrs);
  const int count = static_cast<int>(blocks.size());
  const Shape& shape = b.shape(args[0]);
  const Shape rest = part(shape, count + 1);
  Shape merged{divided(b, shape[0], product(blocks))};
  const Shape split = joined(joined(blocks, merged), part(shape, 1, count + 1), {product(rest)});
  core::Axes order{count};
  for (int i = 0; i < count; ++i) {
    order = joined(order, {count + 1 + i, i});
    merged.push_back(shape[i + 1] * blocks[i]);
  }
  merged = joined(merged, rest);
  const Value whole = shuffle(b, args[0], split, joined(order, {1 + 2 * count}), merged);

  const Shape crops = all_widths(attrs, "crops", count, shape.size());
  Shape begin;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim& before = crops[2 * axis];
    const Dim& after = crops[2 * axis + 1];
    b.require(before >= 0 && after >= 0 && before <= merged[axis] - after,
              "cannot crop {} and {} from a length of {}", before, after, merged[axis]);
    begin.push_back(before);
    merged[axis] = merged[axis] - before - after;
  }
  return core::slice(b, whole, begin, Shape(shape.size(), 1), merged);
}

}  // namespace

void define_padding_ops(OpTable& ops) {
  ops.add("nn.pad", 2)
      .describes("data, value",
                 "Pads each axis by its [before, after] in `pad_width`, in the mode \"constant\", which "
                 "writes `value`, \"edge\" or \"reflect\".")
      .attr("pad_width")
      .attr("pad_mode", "constant")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return pad(b, args[0], attrs.dims("pad_width"), pad_mode(attrs), args[1]);
      });
  ops.add("dyn.nn.pad", 3)
      .describes("data, pad_width, value", "As `nn.pad`, with the widths in an integer tensor of (rank, 2).")
      .attr("pad_width", std::nullopt)
      .attr("pad_mode", "constant")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        return pad(b, args[0], b.to_dims(args[1]), pad_mode(attrs), args[2]);
      });
  ops.add("nn.mirror_pad", 1)
      .describes("data",
                 "Pads each axis by its [before, after] in `pad_width` with a mirror image, which repeats "
                 "the edge if \"SYMMETRIC\" and not if \"REFLECT\".")
      .attr("mode", "SYMMETRIC")
      .attr("pad_width")
      .decomposes([](Builder& b, const Values& args, const Attrs& attrs) {
        const char* mode = attrs.choice("mode", {"SYMMETRIC", "REFLECT"}) == 0 ? "symmetric" : "reflect";
        return pad(b, args[0], attrs.dims("pad_width"), mode, b.scalar(b.dtype(args[0]), 0));
      });
  ops.add("nn.dilate", 1)
      .describes("data",
                 "Spreads the elements `strides` apart along each axis, with `dilation_value` between them.")
      .attr("strides", list({1, 1}))
      .attr("dilation_value", 0.0)
      .computes(dilate);

  ops.add("nn.depth_to_space", 1)
      .describes("data",
                 "Moves channels into squares of `block_size` by `block_size` pixels, in ONNX's order "
                 "\"DCR\" or \"CRD\".")
      .warns("PyTorch's pixel shuffle needs mode=\"CRD\".")
      .attr("block_size", 1)
      .attr("layout", "NCHW")
      .attr("mode", "DCR")
      .decomposes(depth_to_space);
  ops.add("nn.space_to_depth", 1)
      .describes("data", "Moves each square of `block_size` by `block_size` pixels into the channels.")
      .warns("`mode` is ignored: the order is always \"DCR\".")
      .attr("block_size", 1)
      .attr("layout", "NCHW")
      .attr("mode", "DCR")
      .decomposes(space_to_depth);
  ops.add("nn.space_to_batch_nd", 1)
      .describes("data",
                 "Pads the axes after the first by `paddings`, then moves each position within a block of "
                 "`block_shape` to a batch entry of its own.")
      .attr("block_shape", list({1, 1}))
      .attr("paddings")
      .attr("pad_value", 0.0)
      .decomposes(space_to_batch);
  ops.add("nn.batch_to_space_nd", 1)
      .describes("data",
                 "Moves batch entries back into blocks of `block_shape` along the axes after the first, then "
                 "cuts `crops` off those axes.")
      .attr("block_shape", list({1, 1}))
      .attr("crops")
      .decomposes(batch_to_space);
}

}  // namespace relay::compiler
