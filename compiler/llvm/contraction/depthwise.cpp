// A depthwise convolution, or one with other small groups. Vectors run across channels. A *line* is a row of
// pixels along the last axis, a *tile* is some neighbouring pixels of one line, and a *tap* is one position
// in the window.
//
//   in parallel, for each line of the output and tile of it:
//     for each vector of channels:
//       for each line of the window that lies inside the input, and each input channel of a group:
//         load that line's weights
//         for each input pixel under the tile: load it once, and add it to every sum whose window holds it
//       store epilogue(sums)
//
// Integers that are padded with another level than 0 have it subtracted as they are loaded, and their sums
// start with what that takes away. On x86, bytes go several lines at a time instead: see line_stacker.h.

#include <algorithm>
#include <bit>
#include <map>

#include "compiler/llvm/contraction/convolution.h"
#include "compiler/llvm/contraction/line_stacker.h"
#include "compiler/llvm/contraction/product.h"
#include "compiler/llvm/micro_kernels/int16_pairs.h"
#include "compiler/schedule/plan.h"

namespace relay::compiler::codegen {
namespace {

/// A tile keeps one line of the window in registers, beside its sums.
constexpr int64_t kMaxUnrolledWindow = 7;
/// A longer tile is halved at the ends of a line.
constexpr int kMaxEdgePixels = 7;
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
        group_inputs_(convolution.input_channels / convolution.groups),
        group_outputs_(channels_ / convolution.groups),
        output_(convolution.epilogue, convolution.pixel, convolution.channel, channels_) {
    for (const ConvolutionKernel::Axis& axis : convolution.axes) {
      axes_.push_back({scope.emit(axis.input), scope.emit(axis.output), scope.emit(axis.padding_before)});
      taps_ *= axis.window;
    }
  }

  void emit(bool has_packed_weights) {
    weights_ = scope_.code().buffer(1);
    if (!has_packed_weights) transpose_weights();
    if (has_packed_weights && LineStacker::suits(scope_.code(), convolution_)) {
      stacker_.emplace(convolution_, weights_, span_of(tile_pixels_));
      weights_ = stacker_->weights();
    }
    const auto& band = scope_.code().band();
    const Value pixels = band ? band->count : scope_.emit(convolution_.pixel.extent());
    const Value first_line = band ? band->first / max(axes_.back().output, 1) : Value(0);
    const Value tiles = ceil_div(axes_.back().output, tile_pixels_);
    const Value lines = pixels / max(axes_.back().output, 1);
    const Value cycles = pixels * (divide_up(channels_, lanes_) * (taps_ * group_inputs_ + 4)) * 2 / 3;
    parallel_ranges(lines * tiles, cycles, [&](Value begin, Value end, Value) {
      for_each_stretch(begin, end, tiles, [&](Value index, Value first, Value stop) {
        emit_line(locate_line(first_line + index), first, stop);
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

  /// For a tile that finds out as it runs which of its pixels and input columns exist.
  struct Edge {
    Value pixels;
    /// Read in place of a column that does not.
    Pointer padding;
  };

  /// Weights are (tap, input of the group, channel).
  void transpose_weights() {
    const int64_t depth = taps_ * group_inputs_;
    const Matrix given{weights_, 1, depth};
    weights_ = scratch(weights_.dtype(), depth * channels_);
    copy_matrix(weights_, channels_, given, depth, channels_, lanes_);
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

    // Otherwise the pixels whose windows are cut go in shorter tiles, which test each column as they run.
    const AxisValues& axis = axes_.back();
    const Value end = min(end_tile * tile_pixels_, axis.output);
    const int edge_pixels = tile_pixels_ > kMaxEdgePixels ? (tile_pixels_ + 1) / 2 : tile_pixels_;
    const Pointer padding = Pointer::on_stack(scope_.code().buffer(0).dtype(), most_loaded());
    padding.store(Value::integer(padding.dtype(), convolution_.padding_level, most_loaded()));
    const Variable next(first_tile * tile_pixels_);
    while_loop([&] { return next.get() < end; },
               [&] {
                 const Value x = next.get();
                 const Value start = x * last_.stride - axis.padding;
                 const int64_t span = span_of(tile_pixels_);
                 const Value whole = (x + tile_pixels_ <= end) & (start >= 0) & (start + span <= axis.input);
                 when(
                     whole, [&] { emit_tile(line, x, {tile_pixels_, 0, span}); },
                     [&] {
                       emit_tile(line, x, {edge_pixels, 0, span_of(edge_pixels)},
                                 Edge{min(end - x, edge_pixels), padding});
                     });
                 next.set(x + select(whole, tile_pixels_, edge_pixels));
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

  /// A vector of output channels, of which the first `count` exist. They are whole groups.
  struct Lanes {
    Value first;
    int count;
    Value mask;
    /// Which of each group's input channels is being added.
    Value input = 0;
  };

  void for_each_vector(const std::function<void(const Lanes& lanes)>& body) const {
    const auto emit = [&](Value first, int64_t count) {
      body({first, int(count), count == lanes_ ? Value() : first_lanes(count, lanes_)});
    };
    const int64_t step = lanes_ / group_outputs_ * group_outputs_;
    const int64_t whole = channels_ / step * step;
    loop(0, whole, step, [&](Value first) { emit(first, step); });
    if (whole < channels_) emit(whole, channels_ - whole);
  }

  /// The input channels from the first lane's to the last one's.
  int input_span(int count) const { return int((count / group_outputs_ - 1) * group_inputs_ + 1); }
  int most_loaded() const { return int(std::bit_ceil(unsigned(input_span(lanes_)))); }

  Pointer input_at(Value pixel, const Lanes& lanes) const {
    const Value group = group_outputs_ == 1 ? lanes.first : lanes.first / group_outputs_;
    return scope_.code().buffer(0) +
           (pixel * convolution_.input_channels + (group * group_inputs_ + lanes.input));
  }

  Value load_input(Pointer first, const Lanes& lanes) const {
    const DType type = convolution_.accumulator;
    if (group_inputs_ == 1 && group_outputs_ == 1) return cast(type, first.load(lanes_, lanes.mask));
    const int span = input_span(lanes.count);
    if (span == 1) return splat(cast(type, first.load()), lanes_);
    const int width = int(std::bit_ceil(unsigned(span)));
    const Value loaded = cast(type, first.load(width, first_lanes(span, width)));
    std::vector<int> picks(lanes_);
    for (int lane = 0; lane < lanes.count; ++lane) picks[lane] = int(lane / group_outputs_ * group_inputs_);
    return permute(loaded, loaded, picks);
  }

  /// Over all the vectors of channels, this fetches `count` whole pixels in order, if they are in one of the
  /// window's last lines. Earlier lines of the output have read the others.
  void prefetch_input(Value pixel, int64_t count, Value first_tap, const Lanes& lanes) const {
    const KernelCode& code = scope_.code();
    if (group_inputs_ > 1 || group_outputs_ > 1 || count > kMaxPrefetchedPixels) return;
    const Pointer first = code.buffer(0) + (pixel * channels_ + lanes.first * count);
    const int64_t new_lines = axes_.size() == 1 ? 1 : convolution_.axes.rbegin()[1].stride;
    when(is_worth_prefetching(scope_, 0) & (first_tap >= taps_ - new_lines * last_.window), [&] {
      for (int64_t i = 0; i < count * lanes_; i += kCacheLine / size_of(first.dtype()))
        (first + i).prefetch(2);
    });
  }

  Value load_weight(Value tap, const Lanes& lanes) const {
    return (weights_ + ((tap * group_inputs_ + lanes.input) * channels_ + lanes.first))
        .load(lanes_, lanes.mask);
  }

  /// As `add_product` takes it.
  Value load_factor(Value tap, const Lanes& lanes) const {
    const Value weight = load_weight(tap, lanes);
    if (is_float(weight.dtype()) || stacker_) return weight;
    // Integers are multiplied as pairs of int16, of which one operand's second must be 0.
    const Value wide = cast(DType::Int32, weight);
    const bool inputs_are_unsigned =
        scope_.code().buffer(0).dtype() == DType::UInt8 && convolution_.padding_level == 0;
    return inputs_are_unsigned ? wide : wide & 0xffff;
  }

  Value add_product(Value input, Value weight, Value sum) const {
    if (is_float(sum.dtype())) return multiply_add(input, weight, sum);
    if (stacker_) return stacker_->add_products(input, weight, sum);
    return sum + multiply_pairs(bitcast(DType::Int16, input), bitcast(DType::Int16, weight));
  }

  /// Stores the first `pixels` rows of the sums.
  void store_pixels(const Tile& sums, Value first_pixel, Value pixels, const Lanes& lanes) const {
    output_.store_vectors(scope_, lanes.first, lanes_, lanes.mask, [&](const Output::StoreRow& store_row) {
      if (sums.rows() == 1 ||
          (pixels.constant() == sums.rows() && output_.is_cheap() && !lanes.mask.defined())) {
        for (int i = 0; i < sums.rows(); ++i) store_row(first_pixel + i, sums.get(i, 0));
        return;
      }
      const Pointer memory = Pointer::on_stack(convolution_.accumulator, int64_t{sums.rows()} * lanes_);
      sums.store(memory, lanes_);
      loop(pixels, [&](Value i) { store_row(first_pixel + i, (memory + i * lanes_).load(lanes_)); });
    });
  }

  /// Adds one line of the window to a tile. `load` gives an input column, counting from the first window's
  /// start.
  void add_window_line(const Tile& sums, const TileKind& kind, Value first_tap, const Lanes& lanes,
                       const std::function<Value(Value column)>& load) const {
    const auto add = [&](int i, Value input, Value weight) {
      sums.set(i, 0, add_product(input, weight, sums.get(i, 0)));
    };
    if (!unrolls_window()) {
      return loop(last_.window, [&](Value tap) {
        const Value weight = load_factor(first_tap + tap, lanes);
        for (int i = 0; i < kind.pixels; ++i) add(i, load(tap * last_.dilation + i * last_.stride), weight);
      });
    }
    // Each input column is loaded once, for all the pixels and taps that meet there.
    std::map<int64_t, std::vector<std::pair<int, int64_t>>> uses;
    for (int i = 0; i < kind.pixels; ++i) {
      for (int64_t tap = 0; tap < last_.window; ++tap) {
        const int64_t column = i * last_.stride + tap * last_.dilation;
        if (column >= kind.begin && column < kind.end) uses[column].emplace_back(i, tap);
      }
    }
    std::vector<Value> weights;
    for (int64_t tap = 0; tap < last_.window; ++tap) weights.push_back(load_factor(first_tap + tap, lanes));
    for (const auto& [column, meetings] : uses) {
      const Value input = load(column);
      for (const auto& [i, tap] : meetings) add(i, input, weights[tap]);
    }
  }

  /// The address of an input column, or of padding if the tile finds that there is none.
  using ColumnFinder = std::function<Pointer(Pointer first, Value column)>;

  /// `start` is the first column under the tile.
  void add_lines(const Tile& sums, const Line& line, Value start, const TileKind& kind, Lanes lanes,
                 const ColumnFinder& find, bool prefetches) const {
    const int64_t level = convolution_.padding_level;
    if (level != 0) {
      const Variable total(Value::zero(DType::Int32, lanes_));
      loop(taps_ * group_inputs_, [&](Value row) {
        total.set(total.get() +
                  cast(DType::Int32, (weights_ + (row * channels_ + lanes.first)).load(lanes_, lanes.mask)));
      });
      for (int i = 0; i < kind.pixels; ++i) sums.set(i, 0, total.get() * level);
    }
    for_each_window_line(line, 0, line.image, 0, [&](Value pixel, Value first_tap) {
      const int64_t advance = kind.pixels * last_.stride;
      if (prefetches) prefetch_input(pixel + start + advance, advance, first_tap, lanes);
      loop(group_inputs_, [&](Value input) {
        lanes.input = input;
        const Pointer first = input_at(pixel + start, lanes);
        add_window_line(sums, kind, first_tap, lanes, [&](Value column) {
          const Value loaded = load_input(find(first, column), lanes);
          return level == 0 ? loaded : loaded - level;
        });
      });
    });
  }

  void add_stacks(const Tile& sums, const Line& line, Value start, const TileKind& kind, const Lanes& lanes,
                  const ColumnFinder& find) const {
    const ConvolutionKernel::Axis& axis = convolution_.axes[0];
    const TapRange& range = line.ranges[0];
    const int64_t level = convolution_.padding_level;
    const int height = stacker_->height();
    const TileKind added = level == 0 ? kind : TileKind{kind.pixels, 0, span_of(kind.pixels)};
    for (int64_t top = 0; top < axis.window; top += height) {
      std::vector<Pointer> firsts;
      for (int64_t tap = top; tap < std::min(top + height, axis.window); ++tap) {
        const Value y = line.image * axes_[0].input + range.start + tap * axis.dilation;
        firsts.push_back(select((range.begin <= tap) & (range.end > tap),
                                input_at(y * axes_[1].input + start, lanes), stacker_->padding()));
      }
      add_window_line(sums, added, top / height * last_.window, lanes, [&](Value column) {
        if (*column.constant() < kind.begin || *column.constant() >= kind.end)
          return stacker_->filled_with(level);
        std::vector<Pointer> lines;
        for (const Pointer& first : firsts) lines.push_back(find(first, column));
        return stacker_->stack(lines, lanes.mask);
      });
    }
  }

  void emit_tile(const Line& line, Value x, const TileKind& kind,
                 const std::optional<Edge>& edge = {}) const {
    const Value start = x * last_.stride - axes_.back().padding;
    const ColumnFinder find = [&](Pointer first, Value column) {
      const Pointer at = first + column * convolution_.input_channels;
      if (!edge) return at;
      return select(cast(DType::UInt64, start + column) < cast(DType::UInt64, axes_.back().input), at,
                    edge->padding);
    };
    for_each_vector([&](const Lanes& lanes) {
      const Tile sums(convolution_.accumulator, kind.pixels, 1);
      stacker_ ? add_stacks(sums, line, start, kind, lanes, find)
               : add_lines(sums, line, start, kind, lanes, find, !edge);
      store_pixels(sums, line.first_pixel + x, edge ? edge->pixels : Value(kind.pixels), lanes);
    });
  }

  Scope& scope_;
  const ConvolutionKernel& convolution_;
  const ConvolutionKernel::Axis& last_;
  const int lanes_;
  const int tile_pixels_;
  const int64_t channels_;
  const int64_t group_inputs_;
  const int64_t group_outputs_;
  const Output output_;
  std::vector<AxisValues> axes_;
  int64_t taps_ = 1;
  Pointer weights_;
  std::optional<LineStacker> stacker_;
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
