// Quantisation by a range that only the run knows.

#include "compiler/ops/common.h"
#include "compiler/ops/quantized/quantized.h"
#include "compiler/tir/loop_builder.h"

namespace relay::compiler {
namespace {

/// A cache line of float32.
constexpr int64_t kRangeLanes = 16;
/// The lines of one task stay in the nearest cache, where narrower vectors read them again.
constexpr int64_t kRangeLinesPerPiece = 256;

/// The greatest float32 bits so far, by two orders. As signed integers they order the positive floats, and as
/// unsigned ones the negative. That takes one instruction each, and lets a NaN win.
class RunningExtremes {
 public:
  explicit RunningExtremes(LoopBuilder& loops)
      : low(loops.variable(Expr::integer(DType::UInt32, int64_t{1} << 31))),
        high(loops.variable(Expr::integer(DType::Int32, 0))),
        loops_(loops) {}

  void include(const Expr& least, const Expr& greatest) const {
    loops_.assign(low, max(low, bitcast(DType::UInt32, least)));
    loops_.assign(high, max(high, bitcast(DType::Int32, greatest)));
  }

  Expr low;
  Expr high;

 private:
  LoopBuilder& loops_;
};

/// The least and the greatest of 0 and all the elements, as a vector of two, in one pass.
void extremes(TensorCall& call, LoopBuilder& loops) {
  const Tensor x = call.inputs[0];
  expect_same_type(x.dtype, DType::Float32, "data and its range");
  const Dim lines = floor_div(x.size(), kRangeLanes);
  const Dim pieces = ceil_div(lines, kRangeLinesPerPiece);
  const MutableTensor result = loops.output(DType::Float32, {2});
  const MutableTensor lows = loops.temporary(DType::UInt32, {pieces, kRangeLanes});
  const MutableTensor highs = loops.temporary(DType::Int32, {pieces, kRangeLanes});
  // Each lane keeps extremes of its own over some lines, and leaves them in a piece's row.
  using LineReader = std::function<std::pair<Expr, Expr>(const Expr& line, const Expr& lane)>;
  const auto survey = [&](const Expr& piece, const Expr& count, const LineReader& read) {
    loops.loop(
        kRangeLanes,
        [&](const Expr& lane) {
          const RunningExtremes found(loops);
          loops.loop(count, [&](const Expr& line) {
            const auto [least, greatest] = read(line, lane);
            found.include(least, greatest);
          });
          loops.store(lows, {piece, lane}, found.low);
          loops.store(highs, {piece, lane}, found.high);
        },
        LoopKind::Vector);
  };
  loops.loop(
      pieces,
      [&](const Expr& piece) {
        const Expr first = piece * kRangeLinesPerPiece;
        survey(piece, min(lines - first, kRangeLinesPerPiece), [&](const Expr& line, const Expr& lane) {
          const Expr element = x.flat((first + line) * kRangeLanes + lane);
          return std::pair(element, element);
        });
      },
      LoopKind::Parallel);

  const RunningExtremes whole(loops);
  loops.when(pieces > 0, [&] {
    survey(0, pieces, [&](const Expr& piece, const Expr& lane) {
      return std::pair(lows(piece, lane), highs(piece, lane));
    });
    loops.loop(kRangeLanes, [&](const Expr& lane) { whole.include(lows(0, lane), highs(0, lane)); });
  });
  loops.loop(floor_mod(x.size(), kRangeLanes), [&](const Expr& index) {
    const Expr element = x.flat(lines * kRangeLanes + index);
    whole.include(element, element);
  });
  loops.store(result, {0}, bitcast(DType::Float32, whole.low));
  loops.store(result, {1}, bitcast(DType::Float32, whole.high));
}

}  // namespace

DynamicLevels quantize_dynamically(Var x) {
  expect_float(x.dtype(), "data");
  const Var ends = x.cast(DType::Float32).call("prim.extremes").cast(x.dtype());
  const Var low = ends.pick(0, 0);
  const Var range = ends.pick(0, 1) - low;
  const Var scale = where(range.call("equal", {x.number(0.0)}), x.number(1.0), range / x.number(255.0));
  const Var zero_point = (-low).call("quantize", {scale, x.builder().integer(DType::UInt8, 0)});
  return {x.call("quantize", {scale, zero_point}), scale, zero_point};
}

void define_dynamic_range_ops(OpTable& ops) {
  ops.add("prim.extremes", 1)
      .describes("data",
                 "Gives the least and the greatest of 0 and all the float32 elements, as a vector of two.")
      .loops(extremes);
}

}  // namespace relay::compiler
