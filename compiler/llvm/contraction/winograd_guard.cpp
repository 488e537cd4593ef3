#include "compiler/llvm/contraction/winograd_guard.h"

#include "compiler/schedule/winograd.h"
#include "compiler/schedule/winograd_weights.h"

namespace relay::compiler::codegen {
namespace {

/// An output's rounding error may be this many times what its own window alone would cause. The squares of
/// trained networks all but never spread so far.
constexpr float kWidestSpread = 16;
/// The transforms of larger inputs could overflow where the plain sum does not.
constexpr float kLargestWeighedInput = kWidestGain * 0x1p50F;

}  // namespace

// Sizes are compared as integers, under which NaN is larger than any number. The size of an input whose gain
// is negative is then never the signed maximum, and is the unsigned one.
Value is_evenly_scaled(const InputSquare& square, Pointer gains) {
  const int lanes = current_target().lanes;
  const int side = winograd_side(square.square);
  const Pointer pixel_peaks = Pointer::on_stack(DType::Int32, int64_t{side} * side * lanes);
  const auto peak_of = [&](Value row, Value column) { return pixel_peaks + (row * side + column) * lanes; };
  const Variable signed_peak(Value::zero(DType::Int32, lanes));
  const Variable unsigned_peak(Value::zero(DType::UInt32, lanes));

  loop(side, [&](Value column) {
    std::vector<Pointer> pixels;
    std::vector<Variable> peaks;
    for (int row = 0; row < side; ++row) {
      pixels.push_back(square.pixel(row, column));
      peaks.emplace_back(Value::zero(DType::Int32, lanes));
    }
    vector_loop(0, square.channels, lanes, [&](Value channel, Value mask) {
      const Value gain = (gains + channel).load(lanes, mask);
      for (int row = 0; row < side; ++row) {
        const Value size = abs((pixels[row] + channel).load(lanes, mask)) * gain;
        peaks[row].set(max(peaks[row].get(), bitcast(DType::Int32, size)));
        unsigned_peak.set(max(unsigned_peak.get(), bitcast(DType::UInt32, size)));
      }
    });
    for (int row = 0; row < side; ++row) {
      peak_of(row, column).store(peaks[row].get());
      signed_peak.set(max(signed_peak.get(), peaks[row].get()));
    }
  });

  const Value magnitudes = bitcast(DType::Int32, abs(bitcast(DType::Float32, unsigned_peak.get())));
  const Value largest = bitcast(DType::Float32, fold_lanes(max(signed_peak.get(), magnitudes), max));
  const Value least = bitcast(DType::Int32, largest * double{1 / kWidestSpread});
  const Variable passes(largest <= double{kLargestWeighedInput});
  loop(square.rows, [&](Value row) {
    for (int column = 0; column < square.square; ++column) {
      const Value is_large = any_lane(peak_of(row + 1, column + 1).load(lanes) >= least);
      passes.set(passes.get() & (is_large | (square.columns <= column)));
    }
  });
  return passes.get();
}

}  // namespace relay::compiler::codegen
