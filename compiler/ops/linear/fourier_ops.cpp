// Discrete Fourier transforms.

#include <cmath>
#include <numbers>

#include "compiler/ops/common.h"
#include "compiler/tir/loop_builder.h"

namespace relay::compiler {
namespace {

constexpr DType kReal = DType::Float64;
/// Rows are transformed this many at a time, one to a vector lane.
constexpr int64_t kBlockRows = 8;

/// One pass of Stockham's algorithm. Side `from` of `data` holds interleaved transforms of length `done`; the
/// other side receives those of length `done * radix`. `roots` are the powers of the n-th root of unity.
void emit_pass(LoopBuilder& loops, const MutableTensor& data, const Tensor& roots, const Expr& from,
               const Expr& done, const Expr& radix) {
  const Dim n = roots.shape[0];
  const Expr width = loops.variable(n / (done * radix));
  loops.loop(done * radix, [&](const Expr& frequency) {
    const Expr base = loops.variable(frequency % done * radix * width);
    loops.loop(width, [&](const Expr& offset) {
      const Expr target = frequency * width + offset;
      const auto each_row = [&](const LoopBuilder::LoopBody& body) {
        loops.loop(kBlockRows, body, LoopKind::Vector);
      };
      each_row([&](const Expr& row) {
        for (int c = 0; c < 2; ++c)
          loops.store(data, {1 - from, target, c, row}, data(from, base + offset, c, row));
      });
      const Expr turn = loops.variable(0);
      loops.loop(radix - 1, [&](const Expr& term) {
        const Expr next = turn + frequency * width;
        loops.assign(turn, select(next < n, next, next - n));
        each_row([&](const Expr& row) {
          const auto value = [&](int c) { return data(from, base + (term + 1) * width + offset, c, row); };
          const Expr products[] = {value(0) * roots(turn, 0) - value(1) * roots(turn, 1),
                                   value(0) * roots(turn, 1) + value(1) * roots(turn, 0)};
          for (int c = 0; c < 2; ++c)
            loops.store(data, {1 - from, target, c, row}, data(1 - from, target, c, row) + products[c]);
        });
      });
    });
  });
}

/// Transforms each row, in time proportional to its length times the sum of that length's prime factors.
void transform_rows(TensorCall& call, LoopBuilder& loops) {
  const std::vector<Tensor>& parts = call.inputs;
  const Shape& shape = parts[0].shape;
  expect_rank(shape, 2, "data");
  expect_float(parts[0].dtype, "data");
  call.require(same_shape(shape, parts[1].shape),
               "needs real and imaginary parts of one shape, not {} and {}", shape, parts[1].shape);
  const bool inverse = call.attrs.flag("inverse");
  const Dim n = shape[1];
  const MutableTensor results[] = {loops.output(parts[0].dtype, shape), loops.output(parts[0].dtype, shape)};
  const MutableTensor roots = loops.temporary(kReal, {n, 2});
  loops.loop(n, [&](const Expr& i) {
    const Expr angle = cast(kReal, i) * ((inverse ? 2 : -2) * std::numbers::pi) / cast(kReal, n);
    loops.store(roots, {i, 0}, unary(ExprKind::Cos, angle));
    loops.store(roots, {i, 1}, unary(ExprKind::Sin, angle));
  });
  loops.loop(
      ceil_div(shape[0], kBlockRows),
      [&](const Expr& block) {
        const MutableTensor data = loops.temporary(kReal, {2, n, 2, kBlockRows});
        const Expr first = block * kBlockRows;
        loops.loops(Shape{kBlockRows, n}, [&](const Indices& at) {
          const Expr row = min(first + at[0], shape[0] - 1);
          for (int c = 0; c < 2; ++c)
            loops.store(data, {0, at[1], c, at[0]}, cast(kReal, parts[c](row, at[1])));
        });
        const Expr side = loops.variable(0);
        const Expr done = loops.variable(1);
        const Expr radix = loops.variable(2);
        loops.while_loop(done < n, [&] {
          loops.while_loop(n / done % radix != 0, [&] { loops.assign(radix, radix + 1); });
          emit_pass(loops, data, roots, side, done, radix);
          loops.assign(side, 1 - side);
          loops.assign(done, done * radix);
        });
        loops.loop(min(shape[0] - first, kBlockRows), [&](const Expr& row) {
          loops.loop(n, [&](const Expr& i) {
            for (int c = 0; c < 2; ++c) {
              const Expr sum = data(side, i, c, row);
              loops.store(results[c], {first + row, i},
                          cast(results[c].dtype, inverse ? sum / cast(kReal, n) : sum));
            }
          });
        });
      },
      LoopKind::Parallel);
}

Value dft(Builder& b, const Values& args, const Attrs& attrs) {
  const Shape& shape = b.shape(args[0]);
  expect_min_rank(shape, 1, "data");
  b.require(same_shape(shape, b.shape(args[1])), "needs real and imaginary parts of one shape, not {} and {}",
            shape, b.shape(args[1]));
  const Shape rows{product(part(shape, 0, shape.size() - 1)), shape.back()};
  Values parts =
      b.fields(b.call("prim.fft", {core::reshape(b, args[0], rows), core::reshape(b, args[1], rows)},
                      {{"inverse", attrs.flag("inverse")}}));
  for (Value& component : parts) component = core::reshape(b, component, shape);
  return b.tuple(parts);
}

/// As in TVM, a frame is `win_length` long, and so is the period of the lowest frequency.
Value stft(Builder& b, const Values& args, const Attrs& attrs) {
  const Shape& signal = b.shape(args[0]);
  expect_rank(signal, 2, "data");
  expect_rank(b.shape(args[1]), 1, "a window");
  const int64_t size = positive(attrs, "n_fft");
  const int64_t length = attrs.integer("win_length") < 0 ? size : positive(attrs, "win_length");
  const int64_t hop =
      attrs.integer("hop_length") < 0 ? std::max<int64_t>(size / 4, 1) : positive(attrs, "hop_length");
  b.require(b.shape(args[1])[0] >= length && length <= size,
            "needs a window of {} values, at most n_fft, not {}", length, b.shape(args[1]));

  const Value spans =
      b.call("sliding_window", {args[0]}, {{"axis", 1}, {"window_shape", size}, {"strides", hop}});
  const Value window = core::cast(b, core::slice_axis(b, args[1], 0, 0, length), b.dtype(spans));
  const Value frames = b.call("multiply", {core::slice_axis(b, spans, 2, 0, length), window});
  Value spectrum = b.call("stack", {b.call("dft", {frames, b.call("zeros_like", {frames})})}, {{"axis", -1}});
  spectrum = core::take(b, spectrum, core::iota(b, attrs.flag("onesided") ? size / 2 + 1 : size), 2, "wrap");
  if (attrs.flag("normalized"))
    spectrum = with_number(b, "divide", spectrum, std::sqrt(static_cast<double>(size)));
  return core::transpose(b, spectrum, {0, 2, 1, 3});
}

}  // namespace

void define_fourier_ops(OpTable& ops) {
  ops.add("prim.fft", 2)
      .describes("real, imaginary", "As `dft`, for the rows of a matrix.")
      .attr("inverse")
      .loops(transform_rows);
  ops.add("dft", 2)
      .describes("real, imaginary",
                 "Gives the discrete Fourier transform along the last axis, as (real, imaginary); the "
                 "inverse divides by the length.")
      .attr("inverse", false)
      .decomposes(dft);
  ops.add("stft", 2)
      .describes("signal, window",
                 "Transforms windowed frames of (batch, samples), `hop_length` apart, and gives (batch, "
                 "frequencies, frames, 2), with the real and imaginary parts last.")
      .warns(
          "`n_fft` must be given, and the signal is not padded. A `win_length` below `n_fft` shortens the "
          "transform, where PyTorch pads the window.")
      .attr("n_fft", -1)
      .attr("hop_length", -1)
      .attr("win_length", -1)
      .attr("normalized", false)
      .attr("onesided", true)
      .decomposes(stft);
}

}  // namespace relay::compiler
