// Operators that read an image at places that other tensors give.

#include "compiler/ops/common.h"
#include "compiler/ops/image/image.h"
#include "compiler/ops/image/sampling.h"

namespace relay::compiler {
namespace {

/// A rule has a term for each combination of taps.
constexpr int kMaxSampledAxes = 4;
/// A bin of more samples along an axis than this comes from a box far larger than any image.
constexpr int64_t kMaxBinSamples = 1 << 14;

DType real_type(DType dtype) { return dtype == DType::Float64 ? dtype : DType::Float32; }

/// Mirrors a coordinate until it lies from `low` to `high`.
Expr reflect(const Expr& x, const Expr& low, const Expr& high) {
  const Expr period = (high - low) * 2;
  const Expr phase = abs(x - low) % period;
  return low + select(period > 0, min(phase, period - phase), Expr::integer(x.dtype(), 0));
}

Tensor grid_sample_rule(TensorCall& call) {
  enum Method : uint8_t { Nearest, Linear, Cubic };
  enum Padding : uint8_t { Zeros, Border, Reflection };
  const Tensor x = call.inputs[0];
  const Tensor grid = call.inputs[1];
  const int method = call.attrs.choice("method", {"nearest", "linear", "cubic"});
  const int padding = call.attrs.choice("padding", {"zeros", "border", "reflection"});
  const bool align_corners = call.attrs.flag("align_corners");
  const int count = x.rank() - 2;
  if (count < 1 || count > kMaxSampledAxes) fail("cannot sample data of shape {}", to_string(x.shape));
  expect_rank(grid.shape, x.rank(), "a grid");
  expect_float(grid.dtype, "a grid");
  call.require(equal(grid.shape[0], x.shape[0]) && equal(grid.shape.back(), count),
               "needs {} coordinates at each place of {} grids", count, x.shape[0]);
  const DType real = real_type(x.dtype);
  return {
      x.dtype, with_length(grid.shape, count + 1, x.shape.back()), [=](const Indices& at) {
        Indices nearest;
        std::vector<Taps> axes;
        for (int i = 0; i < count; ++i) {
          const Expr length = cast(real, x.shape[i + 1]);
          const Expr margin = Expr::number(real, align_corners ? 0 : 0.5);
          const auto confine = [&](const Expr& c) {
            if (padding == Zeros) return c;
            return clamp(padding == Border ? c : reflect(c, -margin, length - 1 + margin), 0, length - 1);
          };
          const Expr unit = cast(real, grid.at(with_index(at, count + 1, count - 1 - i))) + 1;
          const Expr coordinate = align_corners ? unit * (length - 1) * 0.5 : unit * length * 0.5 - 0.5;
          nearest.push_back(to_int64(round_even(confine(coordinate))));
          axes.push_back(method == Cubic ? cubic_taps(coordinate, -0.75) : linear_taps(confine(coordinate)));
          if (method != Cubic || padding == Zeros) continue;
          for (Tap& tap : axes.back()) tap.index = to_int64(confine(cast(real, tap.index)));
        }
        if (method == Nearest) return pixel_or_zero(x, at[0], nearest, at.back(), x.dtype);
        return cast(x.dtype, interpolate(axes, [&](const Indices& position) {
                      return pixel_or_zero(x, at[0], position, at.back(), real);
                    }));
      }};
}

Value relay_grid_sample(Builder& b, const Values& args, const Attrs& attrs) {
  constexpr const char* kMethods[] = {"nearest", "linear", "linear", "cubic"};
  const char* method = kMethods[attrs.choice("method", {"nearest", "bilinear", "trilinear", "bicubic"})];
  const int count = b.rank(args[0]) == 5 ? 3 : 2;
  const std::string& layout = attrs.text("layout");
  const Value x = change_layout(b, args[0], layout, channels_last(count));
  const Value grid = change_layout(b, args[1], channels_first(count), channels_last(count));
  return change_layout(
      b, grid_sample(b, x, grid, method, attrs.text("padding_mode"), attrs.flag("align_corners")),
      channels_last(count), layout);
}

Tensor affine_grid(TensorCall& call) {
  const Tensor theta = call.inputs[0];
  const Shape lengths = call.attrs.dims("target_shape");
  expect_rank(theta.shape, 3, "matrices");
  expect_float(theta.dtype, "matrices");
  expect_rank(lengths, 2, "a target_shape");
  call.require(equal(theta.shape[1], 2) && equal(theta.shape[2], 3), "needs matrices of 2 by 3, not {}",
               theta.shape);
  call.require(lengths[0] > 1 && lengths[1] > 1, "needs a target_shape of 2 by 2 or more, not {}", lengths);
  const DType real = real_type(theta.dtype);
  return {theta.dtype, joined({theta.shape[0], 2}, lengths), [=](const Indices& at) {
            const auto place = [&](int i) {
              return cast(real, at[2 + i]) * (2.0 / cast(real, lengths[i] - 1)) - 1;
            };
            const auto factor = [&](int i) { return cast(real, theta(at[0], at[1], i)); };
            return cast(theta.dtype, factor(0) * place(1) + factor(1) * place(0) + factor(2));
          }};
}

/// The inputs of an operator on regions: an image with channels last, rows of four bounds, and each row's
/// image.
struct Regions {
  explicit Regions(TensorCall& call)
      : x(call.inputs[0]),
        boxes(call.inputs[1]),
        images(call.inputs[2]),
        lengths(call.attrs.dims("lengths")) {
    expect_rank(x.shape, 4, "data");
    expect_rank(images.shape, 1, "batch indices");
    expect_rank(lengths, 2, "a result size");
    call.require(same_shape(boxes.shape, Shape{images.shape[0], 4}), "needs {} boxes of 4 bounds, not {}",
                 images.shape[0], boxes.shape);
    call.require(lengths[0] > 0 && lengths[1] > 0, "cannot give each box the size {}", lengths);
  }

  Shape shape() const { return {images.shape[0], lengths[0], lengths[1], x.shape[3]}; }
  DType real() const { return real_type(x.dtype); }
  Expr bound(const Indices& at, int column) const { return cast(real(), boxes(at[0], column)); }
  Expr image(const Indices& at) const {
    return checked_index(to_int64(images(at[0])), x.shape[0], "a box's batch index is out of range");
  }
  Expr last(int i) const { return cast(real(), x.shape[i + 1] - 1); }
  Expr pixel(const Indices& at, const Indices& position) const {
    return pixel_or_zero(x, image(at), position, at[3], real());
  }

  Tensor x;
  Tensor boxes;
  Tensor images;
  Shape lengths;
};

Tensor roi_align_rule(TensorCall& call) {
  enum Mode : uint8_t { Average, Max, MaxTap };
  const Regions r(call);
  const int mode = call.attrs.choice("mode", {"avg", "max", "max_tap"});
  const double scale = call.attrs.number("scale");
  const int64_t samples = call.attrs.integer("samples");
  const bool half_pixel = call.attrs.flag("half_pixel");
  if (samples > kMaxBinSamples) fail("cannot take more than {} samples along a bin", kMaxBinSamples);
  return {r.x.dtype, r.shape(), [=](const Indices& at) {
            const Expr zero = Expr::integer(r.real(), 0);
            Indices begin;
            Indices step;
            Indices counts;
            for (int i = 0; i < 2; ++i) {
              const Expr low = r.bound(at, 1 - i) * scale;
              const Expr size = r.bound(at, 3 - i) * scale - low;
              const Expr bin = (half_pixel ? size : max(size, 1)) / cast(r.real(), r.lengths[i]);
              counts.push_back(samples > 0 ? Expr(samples)
                                           : check(bin <= kMaxBinSamples, max(to_int64(ceil(bin)), 0),
                                                   "a box is too large"));
              begin.push_back(low - (half_pixel ? 0.5 : 0.0) + cast(r.real(), at[i + 1]) * bin);
              step.push_back(bin / cast(r.real(), counts[i]));
            }
            const auto sample = [&](const Indices& index) {
              Expr near = true;
              std::vector<Taps> axes;
              for (int i = 0; i < 2; ++i) {
                const Expr coordinate = begin[i] + (cast(r.real(), index[i]) + 0.5) * step[i];
                near = near && coordinate >= -1 && coordinate <= r.last(i) + 1;
                axes.push_back(linear_taps(clamp(coordinate, 0, r.last(i))));
              }
              if (mode != MaxTap)
                return select(
                    near, interpolate(axes, [&](const Indices& position) { return r.pixel(at, position); }),
                    zero);
              Expr greatest = Expr::lowest(r.real());
              for (const Tap& y : axes[0]) {
                for (const Tap& x : axes[1])
                  greatest = max(greatest, r.pixel(at, {y.index, x.index}) * y.weight * x.weight);
              }
              return select(near, greatest, zero);
            };
            const Reduction reduction = mode == Average ? Reduction::Sum : Reduction::Max;
            const Expr total = reduce(reduction, counts[0], [&](const Expr& y) {
              return reduce(reduction, counts[1], [&](const Expr& x) { return sample({y, x}); });
            });
            const Expr count = counts[0] * counts[1];
            return cast(r.x.dtype,
                        select(count > 0, mode == Average ? total / cast(r.real(), count) : total, zero));
          }};
}

Tensor roi_pool_rule(TensorCall& call) {
  const Regions r(call);
  const double scale = call.attrs.number("scale");
  return {r.x.dtype, r.shape(), [=](const Indices& at) {
            const auto pixel_at = [&](int column) {
              return to_int64(cast(DType::Int32, round_away(r.bound(at, column) * scale)));
            };
            Indices begin;
            Indices extent;
            for (int i = 0; i < 2; ++i) {
              const Expr low = pixel_at(1 - i);
              const Expr size = max(pixel_at(3 - i) - low + 1, 1);
              const Expr end = low + floor_div((at[i + 1] + 1) * size + r.lengths[i] - 1, r.lengths[i]);
              begin.push_back(clamp(low + floor_div(at[i + 1] * size, r.lengths[i]), 0, r.x.shape[i + 1]));
              extent.push_back(clamp(end, 0, r.x.shape[i + 1]) - begin[i]);
            }
            const Expr greatest = reduce(Reduction::Max, extent[0], [&](const Expr& y) {
              return reduce(Reduction::Max, extent[1], [&](const Expr& x) {
                return r.x(r.image(at), begin[0] + y, begin[1] + x, at[3]);
              });
            });
            return select(extent[0] > 0 && extent[1] > 0, greatest, Expr::integer(r.x.dtype, 0));
          }};
}

/// Boxes are (y1, x1, y2, x2), as fractions of the image.
Tensor crop_rule(TensorCall& call) {
  const Regions r(call);
  const bool nearest = call.attrs.choice("method", {"bilinear", "nearest_neighbor"}) == 1;
  const Expr beyond = Expr::number(r.real(), call.attrs.number("extrapolation_value"));
  return {r.real(), r.shape(), [=](const Indices& at) {
            Expr inside = true;
            Indices closest;
            std::vector<Taps> axes;
            for (int i = 0; i < 2; ++i) {
              const Expr low = r.bound(at, i);
              const Expr high = r.bound(at, 2 + i);
              const Expr step = (high - low) * r.last(i) / cast(r.real(), r.lengths[i] - 1);
              const Expr coordinate =
                  select(r.lengths[i] > 1, low * r.last(i) + step * cast(r.real(), at[i + 1]),
                         (low + high) * 0.5 * r.last(i));
              inside = inside && coordinate >= 0 && coordinate <= r.last(i);
              closest.push_back(to_int64(round_away(coordinate)));
              axes.push_back(linear_taps(coordinate));
            }
            const auto read = [&](const Indices& position) { return r.pixel(at, position); };
            return select(inside, nearest ? read(closest) : interpolate(axes, read), beyond);
          }};
}

/// Calls `body` with the image, channels last, and the boxes and batch indices that TVM keeps in rows of
/// five.
Value on_regions(Builder& b, const Values& args, const Attrs& attrs,
                 const std::function<Value(Value, Value, Value)>& body) {
  const Shape& rows = b.shape(args[1]);
  expect_rank(rows, 2, "regions");
  b.require(equal(rows[1], 5), "needs regions as rows of 5 numbers, not {}", rows);
  const Value x = change_layout(b, args[0], attrs.text("layout"), "NHWC");
  const Value boxes = core::slice_axis(b, args[1], 1, 1, 4);
  const Value images = core::cast(b, flatten(b, core::slice_axis(b, args[1], 1, 0, 1)), DType::Int32);
  return change_layout(b, body(x, boxes, images), "NHWC", attrs.text("layout"));
}

Value relay_roi_align(Builder& b, const Values& args, const Attrs& attrs) {
  const Shape size = attrs.dims("pooled_size");
  expect_rank(size, 2, "a pooled_size");
  attrs.choice("mode", {"avg", "max"});
  return on_regions(b, args, attrs, [&](Value x, Value boxes, Value images) {
    return roi_align(b, x, boxes, images,
                     {size[0], size[1], attrs.number("spatial_scale"), attrs.integer("sample_ratio"),
                      attrs.text("mode"), attrs.flag("aligned")});
  });
}

Value relay_roi_pool(Builder& b, const Values& args, const Attrs& attrs) {
  return on_regions(b, args, attrs, [&](Value x, Value boxes, Value images) {
    return b.call("prim.roi_pool", {x, boxes, images},
                  {{"lengths", attrs.get("pooled_size")}, {"scale", attrs.get("spatial_scale")}});
  });
}

Value crop_and_resize(Builder& b, const Values& args, const Attrs& attrs) {
  const Value x = change_layout(b, args[0], attrs.text("layout"), "NHWC");
  const Value crops = b.call("prim.crop", {x, args[1], args[2]},
                             {{"lengths", attrs.get("crop_size")},
                              {"method", attrs.get("method")},
                              {"extrapolation_value", attrs.get("extrapolation_value")}});
  return change_layout(b, core::cast(b, crops, attrs.dtype("out_dtype", b.dtype(x))), "NHWC",
                       attrs.text("layout"));
}

}  // namespace

Value grid_sample(Builder& b, Value x, Value grid, const std::string& method, const std::string& padding,
                  bool align_corners) {
  return b.call("prim.grid_sample", {x, grid},
                {{"method", method}, {"padding", padding}, {"align_corners", align_corners}});
}

Value roi_align(Builder& b, Value x, Value boxes, Value images, const RoiAlignOptions& options) {
  return b.call("prim.roi_align", {x, boxes, images},
                {{"lengths", list({options.height, options.width})},
                 {"scale", options.scale},
                 {"samples", options.samples},
                 {"mode", options.mode},
                 {"half_pixel", options.half_pixel}});
}

void define_sampling_ops(OpTable& ops) {
  ops.add("prim.grid_sample", 2)
      .describes("data, grid",
                 "Samples (batch, spatial..., channels) at (batch, places..., coordinates), whose "
                 "coordinates run from -1 to 1.")
      .attr("method")
      .attr("padding")
      .attr("align_corners")
      .computes(grid_sample_rule);
  ops.add("prim.roi_align", 3)
      .describes("data, boxes, images",
                 "As `vision.roi_align`, with channels last and the boxes' image indices apart.")
      .attr("lengths")
      .attr("scale")
      .attr("samples")
      .attr("mode")
      .attr("half_pixel")
      .computes(roi_align_rule);
  ops.add("prim.roi_pool", 3)
      .describes("data, boxes, images",
                 "As `vision.roi_pool`, with channels last and the boxes' image indices apart.")
      .attr("lengths")
      .attr("scale")
      .computes(roi_pool_rule);
  ops.add("prim.crop", 3)
      .describes("data, boxes, images", "As `image.crop_and_resize`, with channels last.")
      .attr("lengths")
      .attr("method")
      .attr("extrapolation_value")
      .computes(crop_rule);

  ops.add("image.grid_sample", 2)
      .describes("data, grid",
                 "Samples `data` at the places in `grid`, whose coordinates run from -1 to 1, x first.")
      .warns(
          "The grid is (batch, 2, height, width), where ONNX and PyTorch put the coordinates last. Unlike "
          "theirs, `align_corners` is true by default.")
      .attr("method", "bilinear")
      .attr("layout", "NCHW")
      .attr("padding_mode", "zeros")
      .attr("align_corners", true)
      .decomposes(relay_grid_sample);
  ops.add("image.affine_grid", 1)
      .describes("matrices",
                 "Applies matrices of (batch, 2, 3) to a grid from -1 to 1 of `target_shape`, and gives "
                 "(batch, 2, height, width) for `image.grid_sample`.")
      .attr("target_shape")
      .computes(affine_grid);
  ops.add("image.crop_and_resize", 3)
      .describes("data, boxes, images",
                 "Cuts each box (y1, x1, y2, x2), given as fractions, from the image with that index, and "
                 "resizes it to `crop_size`.")
      .attr("crop_size")
      .attr("layout", "NCHW")
      .attr("method", "bilinear")
      .attr("extrapolation_value", 0.0)
      .attr("out_dtype", "")
      .decomposes(crop_and_resize);
  ops.add("vision.roi_align", 2)
      .describes("data, regions",
                 "Pools interpolated samples of each region (image, x1, y1, x2, y2) to `pooled_size`, by "
                 "\"avg\" or \"max\"; `aligned=True` shifts the regions by half a pixel and lets them be "
                 "smaller than one, as ONNX's \"half_pixel\" does.")
      .attr("pooled_size")
      .attr("spatial_scale")
      .attr("sample_ratio", -1)
      .attr("layout", "NCHW")
      .attr("mode", "avg")
      .attr("aligned", false)
      .decomposes(relay_roi_align);
  ops.add("vision.roi_pool", 2)
      .describes("data, regions",
                 "Divides each region (image, x1, y1, x2, y2) into `pooled_size` bins of whole pixels, and "
                 "gives the maximum of each.")
      .attr("pooled_size")
      .attr("spatial_scale")
      .attr("layout", "NCHW")
      .decomposes(relay_roi_pool);
}

}  // namespace relay::compiler
