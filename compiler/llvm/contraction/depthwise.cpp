// A depthwise convolution. Vectors run across channels. A *line* is a row of pixels along the last axis, a
// *tile* is some neighbouring pixels of one line, and a *tap* is one position in the window.
//
//   in parallel, for each line of the output and tile of it:
//     for each vector of channels:
//       for each line of the window that lies inside the input:
//         load that line's weights
//         for each input pixel under the tile: load it once, and add it to every sum whose window holds it
//       store epilogue(sums)

#include <algorithm>
#include <map>

#include "compiler/llvm/contraction/convolution.h"
#include "compiler/llvm/contraction/product.h"
#include "compiler/schedule/plan.h"

namespace relay::compiler::codegen {
namespace {

/// A tile keeps one line of the window in registers, beside its sums.
constexpr int64_t kMaxUnrolledWindow = 7;
// These bound the time to compile: a line is surveyed tile by tile, and prefetches are written out.
constexpr int64_t kMaxSurveyedPixels = 1 << 26;
constexpr int64_t kMaxPrefetchedPixels = 512;

class DepthwiseNest {
 public:
  DepthwiseNest(Scope& scope, const ConvolutionKernel& convolution, int tile_pixels)
      : scope_(scope),
        convolution_(convolution),
        last_(convolution.axes.back()),
        lanes_(scope.code().target().lanes),
        tile_pixels_(tile_pixels),
        channels_(*convolution.channel.extent().constant()),
        output_(convolution.epilogue, convolution.pixel, convolution.channel, channels_) {
    for (const ConvolutionKernel::Axis& axis : convolution.axes) {
      axes_.push_back({scope.emit(axis.input), scope.emit(axis.output), scope.emit(axis.padding_before)});
      taps_ *= axis.window;
    }
  }

  void emit(bool has_packed_weights) {
    weights_ = scope_.code().buffer(1);
    if (!has_packed_weights) transpose_weights();
    const Value pixels = scope_.emit(convolution_.pixel.extent());
    const Value tiles = ceil_div(axes_.back().output, tile_pixels_);
    const Value lines = pixels / max(axes_.back().output, 1);
    const Value cycles = pixels * (divide_up(channels_, lanes_) * (taps_ + 4)) * 2 / 3;
    parallel_ranges(lines * tiles, cycles, [&](Value begin, Value end, Value) {
      for_each_stretch(begin, end, tiles, [&](Value index, Value first, Value stop) {
        emit_line(locate_line(index), first, stop);
      });
    });
  }

  /// Within a task: the tiles that cover the pixels from `begin` to `end` - 1.
  void emit_covering(Pointer weights, Value begin, Value end) {
    weights_ = weights;
    for_each_stretch(begin, end, max(axes_.back().output, 1), [&](Value index, Value first, Value stop) {
      emit_line(locate_line(index), first / tile_pixels_, ceil_div(stop, tile_pixels_));
    });
  }

 private:
  struct AxisValues {
    Value input;
    Value output;
    Value padding;
  };

  /// The taps of one axis that fall inside the input, for a window that starts at `start`.
  struct TapRange {
    Value start;
    Value begin;
    Value end;
  };

  struct Line {
    Value first_pixel;
    Value image;
    /// For each axis but the last.
    std::vector<TapRange> ranges;
  };

  /// A tile's pixels, and which of the input columns under it exist, counting from its first window's start.
  struct TileKind {
    int pixels;
    int64_t begin;
    int64_t end;
    bool operator==(const TileKind&) const = default;
  };

  /// Weights are (tap, channel), in the accumulator's type.
  void transpose_weights() {
    const Matrix given{weights_, 1, taps_};
    weights_ = scratch(convolution_.accumulator, taps_ * channels_);
    copy_matrix(weights_, channels_, given, taps_, channels_, lanes_);
  }

  TapRange taps_inside(size_t index, Value position) const {
    const ConvolutionKernel::Axis& axis = convolution_.axes[index];
    const Value start = position * axis.stride - axes_[index].padding;
    return {start, ceil_div(max(-start, 0), axis.dilation),
            min(ceil_div(max(axes_[index].input - start, 0), axis.dilation), axis.window)};
  }

  Line locate_line(Value index) const {
    Line line{.first_pixel = index * axes_.back().output, .ranges = std::vector<TapRange>(axes_.size() - 1)};
    for (size_t i = line.ranges.size(); i-- > 0;) {
      const Value extent = max(axes_[i].output, 1);
      line.ranges[i] = taps_inside(i, index % extent);
      index = index / extent;
    }
    line.image = index;
    return line;
  }

  int64_t span_of(int pixels) const {
    return (pixels - 1) * last_.stride + (last_.window - 1) * last_.dilation + 1;
  }
  bool unrolls_window() const { return last_.window <= kMaxUnrolledWindow; }

  TileKind kind_of(int64_t tile) const {
    const int64_t x = tile * tile_pixels_;
    const auto pixels = static_cast<int>(std::min<int64_t>(tile_pixels_, *last_.output.constant() - x));
    const int64_t start = x * last_.stride - *last_.padding_before.constant();
    return {pixels, std::max<int64_t>(-start, 0), std::min(*last_.input.constant() - start, span_of(pixels))};
  }

  void emit_line(const Line& line, Value first_tile, Value end_tile) const {
    // Where the sizes are known, the tiles at the two ends are compiled without the taps that they lack.
    if (last_.input.is_constant() && last_.output.is_constant() && last_.padding_before.is_constant() &&
        unrolls_window() && last_.dilation <= 2 && *last_.output.constant() <= kMaxSurveyedPixels) {
      const int64_t tiles = divide_up(*last_.output.constant(), tile_pixels_);
      std::vector<int64_t> starts;
      for (int64_t tile = 0; tile < tiles; ++tile) {
        if (tile == 0 || kind_of(tile) != kind_of(tile - 1)) starts.push_back(tile);
      }
      starts.push_back(tiles);
      if (starts.size() <= 5) {
        for (size_t i = 0; i + 1 < starts.size(); ++i) {
          loop(max(first_tile, starts[i]), min(end_tile, starts[i + 1]), 1,
               [&](Value tile) { emit_tile(line, tile * tile_pixels_, kind_of(starts[i])); });
        }
        return;
      }
    }

    // Otherwise the pixels whose windows are cut go one at a time.
    const AxisValues& axis = axes_.back();
    const Value end = min(end_tile * tile_pixels_, axis.output);
    const Variable next(first_tile * tile_pixels_);
    while_loop(
        [&] { return next.get() < end; },
        [&] {
          const Value x = next.get();
          const Value start = x * last_.stride - axis.padding;
          const int64_t span = span_of(tile_pixels_);
          const Value whole = (x + tile_pixels_ <= end) & (start >= 0) & (start + span <= axis.input);
          when(whole, [&] { emit_tile(line, x, {tile_pixels_, 0, span}); }, [&] { emit_pixel(line, x); });
          next.set(x + select(whole, tile_pixels_, 1));
        });
  }

  /// Calls `body` with the first input pixel and the first tap of each line of the window that is in the
  /// input.
  void for_each_window_line(const Line& line, size_t index, Value input_line, Value window_line,
                            const std::function<void(Value pixel, Value tap)>& body) const {
    const ConvolutionKernel::Axis& axis = convolution_.axes[index];
    const Value first_input = input_line * axes_[index].input;
    const Value first_tap = window_line * axis.window;
    if (index == line.ranges.size()) return body(first_input, first_tap);
    const TapRange& range = line.ranges[index];
    loop(range.begin, range.end, 1, [&](Value tap) {
      for_each_window_line(line, index + 1, first_input + range.start + tap * axis.dilation, first_tap + tap,
                           body);
    });
  }

  /// A vector of output channels.
  struct Lanes {
    Value first;
    Value mask;
  };

  Value load_input(Value pixel, const Lanes& lanes) const {
    const Pointer start = scope_.code().buffer(0) + pixel * convolution_.input_channels;
    const int64_t multiplier = channels_ / convolution_.input_channels;
    if (multiplier <= 1)
      return cast(convolution_.accumulator, (start + lanes.first).load(lanes_, lanes.mask));
    const Value channels = Value::iota(DType::Int64, lanes_) + lanes.first;
    return cast(convolution_.accumulator, start.gather(channels / multiplier, lanes.mask));
  }

  /// Over all the vectors of channels, this fetches `count` whole pixels in order.
  void prefetch_input(Value pixel, int64_t count, const Lanes& lanes) const {
    const KernelCode& code = scope_.code();
    if (channels_ != convolution_.input_channels || count > kMaxPrefetchedPixels) return;
    const Pointer first = code.buffer(0) + (pixel * channels_ + lanes.first * count);
    when(is_worth_prefetching(scope_, 0), [&] {
      for (int64_t i = 0; i < count * lanes_; i += kCacheLine / size_of(first.dtype()))
        (first + i).prefetch(2);
    });
  }

  Value load_weight(Value tap, const Lanes& lanes) const {
    return (weights_ + (tap * channels_ + lanes.first)).load(lanes_, lanes.mask);
  }

  /// `add_line` adds one line of the window, given its first input pixel and its first tap, to the sums.
  using AddLine = std::function<void(Value pixel, Value tap, const Lanes& lanes, const Tile& sums)>;
  void emit_pixels(const Line& line, Value x, int pixels, const AddLine& add_line) const {
    output_.for_each_vector(0, channels_, lanes_, [&](Value channel, Value mask) {
      const Tile sums(convolution_.accumulator, pixels, 1);
      for_each_window_line(line, 0, line.image, 0,
                           [&](Value pixel, Value tap) { add_line(pixel, tap, {channel, mask}, sums); });
      output_.store_vectors(scope_, channel, lanes_, mask, [&](const Output::StoreRow& store_row) {
        if (pixels == 1 || (output_.is_cheap() && !mask.defined())) {
          for (int i = 0; i < pixels; ++i) store_row(line.first_pixel + x + i, sums.get(i, 0));
          return;
        }
        const Pointer memory = Pointer::on_stack(convolution_.accumulator, int64_t{pixels} * lanes_);
        sums.store(memory, lanes_);
        loop(pixels,
             [&](Value i) { store_row(line.first_pixel + x + i, (memory + i * lanes_).load(lanes_)); });
      });
    });
  }

  void emit_pixel(const Line& line, Value x) const {
    const TapRange range = taps_inside(axes_.size() - 1, x);
    emit_pixels(line, x, 1, [&](Value pixel, Value first_tap, const Lanes& lanes, const Tile& sums) {
      loop(range.begin, range.end, 1, [&](Value tap) {
        const Value input = load_input(pixel + range.start + tap * last_.dilation, lanes);
        sums.set(0, 0, multiply_add(input, load_weight(first_tap + tap, lanes), sums.get(0, 0)));
      });
    });
  }

  void emit_tile(const Line& line, Value x, const TileKind& kind) const {
    const Value start = x * last_.stride - axes_.back().padding;
    // Each input column is loaded once, for all the pixels and taps that meet there.
    std::map<int64_t, std::vector<std::pair<int, int64_t>>> uses;
    for (int i = 0; unrolls_window() && i < kind.pixels; ++i) {
      for (int64_t tap = 0; tap < last_.window; ++tap) {
        const int64_t column = i * last_.stride + tap * last_.dilation;
        if (column >= kind.begin && column < kind.end) uses[column].emplace_back(i, tap);
      }
    }
    emit_pixels(line, x, kind.pixels,
                [&](Value pixel, Value first_tap, const Lanes& lanes, const Tile& sums) {
                  const auto add = [&](int i, Value input, Value weight) {
                    sums.set(i, 0, multiply_add(input, weight, sums.get(i, 0)));
                  };
                  const Value first = pixel + start;
                  prefetch_input(first + kind.pixels * last_.stride, kind.pixels * last_.stride, lanes);
                  if (!unrolls_window()) {
                    loop(last_.window, [&](Value tap) {
                      const Value weight = load_weight(first_tap + tap, lanes);
                      for (int i = 0; i < kind.pixels; ++i)
                        add(i, load_input(first + tap * last_.dilation + i * last_.stride, lanes), weight);
                    });
                    return;
                  }
                  std::vector<Value> weights;
                  for (int64_t tap = 0; tap < last_.window; ++tap)
                    weights.push_back(load_weight(first_tap + tap, lanes));
                  for (const auto& [column, meetings] : uses) {
                    const Value input = load_input(first + column, lanes);
                    for (const auto& [i, tap] : meetings) add(i, input, weights[tap]);
                  }
                });
  }

  Scope& scope_;
  const ConvolutionKernel& convolution_;
  const ConvolutionKernel::Axis& last_;
  const int lanes_;
  const int tile_pixels_;
  const int64_t channels_;
  const Output output_;
  std::vector<AxisValues> axes_;
  int64_t taps_ = 1;
  Pointer weights_;
};

/// The rows of a pointwise convolution, each block of which a depthwise one computes into the worker's
/// scratch.
class DepthwiseRows final : public LeftOperand {
 public:
  DepthwiseRows(const ConvolutionKernel& depthwise, const Target& target)
      : depthwise_(depthwise),
        tile_pixels_(std::get<DepthwiseSchedule>(plan_depthwise(depthwise, true, target).front()).pixels) {}

  /// Whole tiles reach past both ends of a block.
  void reserve(WorkerScratch& scratch, Value rows) override {
    scratch.reserve_label();
    block_ = scratch.reserve(DType::Float32, (rows + 2 * tile_pixels_) * depthwise_.input_channels);
  }

  Block prepare(Scope& outer, Value first_row, Value rows, const WorkerScratch& scratch, Value worker,
                const Once& once) const override {
    const int64_t channels = depthwise_.input_channels;
    const Pointer start = scratch.at(block_, worker) + tile_pixels_ * channels;
    once([&] {
      Scope scope(outer);
      // Epilogues store to the output, so for now the scratch stands in its place.
      KernelCode& code = scope.code();
      const Pointer output = code.buffer(code.output_slot());
      code.set_buffer(code.output_slot(), start + -first_row * channels);
      DepthwiseNest(scope, depthwise_, tile_pixels_)
          .emit_covering(code.buffer(ConvolutionKernel::kDepthwiseWeights), first_row, first_row + rows);
      code.set_buffer(code.output_slot(), output);
    });
    return {[=](Value row, int count) { return spaced(start + row * channels, channels, count); }, 1};
  }

 private:
  const ConvolutionKernel& depthwise_;
  int tile_pixels_;
  WorkerScratch::Region block_;
};

}  // namespace

void emit_depthwise(Scope& scope, const ConvolutionKernel& convolution, const DepthwiseSchedule& schedule) {
  DepthwiseNest(scope, convolution, schedule.pixels).emit(schedule.packed);
}

void emit_separable(Scope& scope, const ConvolutionKernel& pointwise, const ProductSchedule& schedule) {
  const ProductShape shape(scope.code().kernel(), schedule);
  DepthwiseRows rows(pointwise.depthwise[0], scope.code().target());
  emit_product(scope, schedule, shape, rows,
               Output(pointwise.epilogue, pointwise.pixel, pointwise.channel, shape.columns));
}

}  // namespace relay::compiler::codegen
