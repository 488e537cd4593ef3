// A 3 x 3 convolution by Winograd's method. A *square* is 2 x 2 or 4 x 4 output pixels, a *point* is one
// element of its transform, and a *panel* is the output channels that one tile of registers covers.
//
//   in parallel, for each block of squares:
//     for each square: test it, and transform its inputs
//     for each panel:
//       for each point: products (square, column) = inputs (square, channel) * weights (channel, column)
//       for each square:
//         sums = it passed the test ? the transform of its products : its windows, summed term by term
//         store epilogue(sums)

#include "compiler/schedule/winograd.h"

#include "compiler/llvm/contraction/convolution.h"
#include "compiler/llvm/contraction/even_split.h"
#include "compiler/llvm/contraction/panel_reader.h"
#include "compiler/llvm/contraction/winograd_guard.h"
#include "compiler/llvm/contraction/winograd_transform.h"

namespace relay::compiler::codegen {
namespace {

constexpr DType kFloat = DType::Float32;
constexpr int64_t kLineFloats = kCacheLine / sizeof(float);
/// With fewer squares than this in a block, it would wait for the weights.
constexpr int64_t kMinSquaresPerThread = 24;
/// How far ahead of its transform a square's output is fetched.
constexpr int kSquaresAhead = 2;

std::vector<Value> load_each(std::span<const Pointer> places, Value offset, int lanes, Value mask = {}) {
  std::vector<Value> values;
  for (const Pointer& place : places) values.push_back((place + offset).load(lanes, mask));
  return values;
}

void store_each(std::span<const Pointer> places, Value offset, std::span<const Value> values) {
  for (size_t i = 0; i < values.size(); ++i) (places[i] + offset).store(values[i]);
}

/// An odd number of cache lines, so that arrays this far apart fall in different sets.
Value staggered(Value floats) { return (ceil_div(floats, kLineFloats) | 1) * kLineFloats; }

class WinogradNest {
 public:
  WinogradNest(Scope& scope, const ConvolutionKernel& convolution, const WinogradSchedule& schedule)
      : scope_(scope),
        target_(scope.code().target()),
        schedule_(schedule),
        micro_(schedule.tile.micro_kernel),
        vectors_(schedule.tile.vectors),
        output_(convolution.epilogue, convolution.pixel, convolution.channel, convolution.channel.extent()),
        square_(schedule_.square),
        side_(winograd_side(square_)),
        width_(vectors_ * target_.lanes),
        channels_(convolution.input_channels),
        columns_(*convolution.channel.extent().constant()),
        layout_(channels_, columns_, schedule_, target_),
        reader_(layout_.panels),
        slice_(transforms_weights() ? schedule_.channel_slice : round_up(channels_, target_.lanes)),
        y_(values_of(convolution.axes[0])),
        x_(values_of(convolution.axes[1])),
        squares_(scope.emit(convolution.batch) * y_.squares * x_.squares),
        groups_(squares_, schedule_.tile.rows),
        blocks_(split_among_threads(groups_.count(), divide_up(schedule_.square_block, schedule_.tile.rows),
                                    divide_up(kMinSquaresPerThread, schedule_.tile.rows))),
        block_squares_(min(squares_ + 1, round_up(schedule_.square_block, schedule_.tile.rows))),
        input_pitch_(staggered(block_squares_ * slice_)),
        product_pitch_(staggered(block_squares_ * width_)) {}

  void emit() {
    const int64_t points = int64_t{side_} * side_;
    zeros_ = scratch_.reserve(kFloat, channels_);
    passed_ = scratch_.reserve(DType::Bool, block_squares_);
    inputs_ = scratch_.reserve(kFloat, input_pitch_ * (points * divide_up(channels_, slice_)));
    products_ = scratch_.reserve(kFloat, product_pitch_ * points);
    scratch_.reserve_label();
    scratch_.allocate();
    const int64_t panels = divide_up(columns_, width_);
    const Value cycles = squares_ * (points * channels_ * panels * vectors_ / 2);
    parallel_ranges(blocks_.count() * panels, cycles, [&](Value begin, Value end, Value worker) {
      worker_ = worker;
      for_each_stretch(begin, end, panels, [&](Value index, Value first_panel, Value end_panel) {
        Block block{.first_group = blocks_.begin(index), .groups = blocks_.size(index)};
        block.first_square = groups_.begin(block.first_group);
        block.squares = groups_.begin(block.first_group + block.groups) - block.first_square;
        scratch_.fill_once(worker, index, [&] { transform_block(block); });
        loop(first_panel, end_panel, 1, [&](Value panel) {
          transforms_weights() ? multiply_transforming(block, panel) : multiply(block, panel, panels);
          loop(block.squares, [&](Value square) { store_square(block, square, panel); });
        });
      });
    });
  }

 private:
  struct Axis {
    Value input;
    Value output;
    Value padding;
    Value squares;
  };

  /// A group is the squares that make the rows of one register tile.
  struct Block {
    Value first_group;
    Value groups;
    Value first_square;
    Value squares;
  };

  /// A square's image, and its first output pixel there.
  struct Place {
    Value image;
    Value y;
    Value x;
  };

  bool transforms_weights() const { return schedule_.channel_slice != 0; }

  Axis values_of(const ConvolutionKernel::Axis& axis) const {
    const Value output = scope_.emit(axis.output);
    return {scope_.emit(axis.input), output, scope_.emit(axis.padding_before), ceil_div(output, square_)};
  }

  Place place_of(Value square) const {
    const Value line = square / max(x_.squares, 1);
    const Value image = line / max(y_.squares, 1);
    return {image, (line - image * y_.squares) * square_, (square - line * x_.squares) * square_};
  }

  Value pixel_at(const Place& place, Value row) const {
    return (place.image * y_.output + place.y + row) * x_.output + place.x;
  }

  /// The channels of a pixel of the input square.
  Pointer input_at(const Place& place, Value row, Value column) const {
    const Value y = place.y + row - y_.padding;
    const Value x = place.x + column - x_.padding;
    return select((x >= 0) & (x < x_.input) & (y >= 0) & (y < y_.input),
                  scope_.code().buffer(0) + ((place.image * y_.input + y) * x_.input + x) * channels_,
                  scratch_.at(zeros_, worker_));
  }

  Value rows_at(const Place& place) const { return min(y_.output - place.y, square_); }

  /// Transformed inputs are (slice of channels, point, square, channel), which is the order of their use.
  Pointer inputs_at(Value slice, Value point, Value square) const {
    return scratch_.at(inputs_, worker_) +
           ((slice * (side_ * side_) + point) * input_pitch_ + square * slice_);
  }

  /// Products are (point, square, column).
  Pointer products_at(Value point, Value square) const {
    return scratch_.at(products_, worker_) + (point * product_pitch_ + square * width_);
  }

  Columns columns_at(Pointer first, Value stride) const {
    return columns_in_place(spaced(first, target_.lanes, vectors_), stride);
  }

  /// The untransformed weights of one slice of channels, as bytes in their encoding.
  Pointer packed_weights(Value panel, Value slice) const {
    const Pointer panels = (scope_.code().buffer(1) + layout_.plain).as(DType::UInt8);
    return panels + (panel * layout_.panels.bytes + layout_.panels.side_bytes +
                     slice * (slice_ * kWinogradTaps * reader_.step_bytes()));
  }

  /// The same as float32: (channel, tap, column).
  Pointer plain_weights(Value panel, Value slice) const {
    const int64_t steps = slice_ * kWinogradTaps;
    return reader_.as_elements(micro_.right, packed_weights(panel, slice), slice * steps, steps);
  }

  void transform_block(const Block& block) const {
    zero_elements(scratch_.at(zeros_, worker_), channels_);
    loop(block.squares, [&](Value square) {
      const Place place = place_of(block.first_square + square);
      const InputSquare inputs = {square_, channels_, rows_at(place), x_.output - place.x,
                                  [&](Value row, Value column) { return input_at(place, row, column); }};
      (scratch_.at(passed_, worker_) + square)
          .store(is_evenly_scaled(inputs, scope_.code().buffer(1) + layout_.gains));
      loop(divide_up(channels_, slice_), [&](Value slice) { transform_square(place, square, slice); });
    });
  }

  /// Down the columns from the input, and then along the rows in place.
  void transform_square(const Place& place, Value square, Value slice) const {
    const int lanes = target_.lanes;
    loop(side_, [&](Value column) {
      std::vector<Pointer> pixels;
      for (int row = 0; row < side_; ++row) pixels.push_back(input_at(place, row, column) + slice * slice_);
      const std::vector<Pointer> points =
          spaced(inputs_at(slice, column, square), input_pitch_ * side_, side_);
      vector_loop(0, std::min(slice_, channels_), lanes, [&](Value channel, Value mask) {
        store_each(points, channel, transform_inputs(square_, load_each(pixels, channel, lanes, mask)));
      });
    });
    loop(side_, [&](Value row) {
      const std::vector<Pointer> points = spaced(inputs_at(slice, row * side_, square), input_pitch_, side_);
      loop(0, slice_, lanes, [&](Value channel) {
        store_each(points, channel, transform_inputs(square_, load_each(points, channel, lanes)));
      });
    });
  }

  /// Adds one slice's product at one point, and fetches `share` bytes from `upcoming` with each step of each
  /// tile.
  void multiply_point(const Block& block, Value slice, Value point, Pointer weights, Pointer upcoming,
                      Value share) const {
    const int64_t steps = std::min(slice_, channels_);
    loop(block.groups, [&](Value group) {
      const Value square = groups_.begin(block.first_group + group) - block.first_square;
      const Value size = groups_.size(block.first_group + group);
      groups_.for_height(size, [&](int height) {
        const Tile sums(micro_.accumulator, height, vectors_);
        when(slice > 0, [&] { sums.load(products_at(point, square), width_); });
        sums.accumulate(
            micro_,
            {.left = groups_.existing(spaced(inputs_at(slice, point, square), slice_, height), size),
             .right = columns_at(weights, width_),
             .prefetch = {upcoming.as(DType::UInt8) + group * share * steps, share}},
            steps, groups_.is_common(height));
        sums.store(products_at(point, square), width_);
      });
    });
  }

  void multiply(const Block& block, Value panel, int64_t panels) const {
    const int points = side_ * side_;
    const Value share = ceil_div(width_ * size_of(kFloat), max(block.groups, 1));
    const auto weights_at = [&](Value index) {
      return scope_.code().buffer(1) + index * (channels_ * width_);
    };
    loop(points, [&](Value point) {
      const Value index = panel * points + point;
      multiply_point(block, 0, point, weights_at(index), weights_at((index + 1) % (panels * points)), share);
    });
  }

  /// Transforms the weights a slice of channels and a row of points at a time, which fits the first-level
  /// cache.
  void multiply_transforming(const Block& block, Value panel) const {
    const int64_t pitch = slice_ * width_ + kLineFloats;
    const Pointer transformed = Pointer::on_stack(kFloat, side_ * pitch);
    const Value share =
        ceil_div(kWinogradTaps * reader_.step_bytes(), max(block.groups, 1) * (side_ * side_));
    loop(channels_ / slice_, [&](Value slice) {
      const Pointer weights = plain_weights(panel, slice);
      loop(side_, [&](Value row) {
        transform_weight_row(weights, row, spaced(transformed, pitch, side_));
        loop(side_, [&](Value column) {
          const Value point = row * side_ + column;
          const Pointer upcoming = packed_weights(panel, slice + 1) + point * block.groups * share * slice_;
          multiply_point(block, slice, point, transformed + column * pitch, upcoming, share);
        });
      });
    });
  }

  void transform_weight_row(Pointer weights, Value row, std::span<const Pointer> points) const {
    const int lanes = target_.lanes;
    // `line_at` gives the window's three columns, evaluated down the rows.
    const auto transform = [&](const std::function<Value(Pointer top)>& line_at) {
      loop(slice_, [&](Value channel) {
        for (int lane = 0; lane < width_; lane += lanes) {
          std::vector<Value> line;
          for (const Pointer& top :
               spaced(weights + (channel * (kWinogradTaps * width_) + lane), width_, kWinogradWindow)) {
            line.push_back(line_at(top));
          }
          store_each(points, channel * width_ + lane, transform_weights(square_, line));
        }
      });
    };
    const int64_t down = int64_t{kWinogradWindow} * width_;
    const auto at_an_end = [&] {
      const Value offset = select(row == 0, 0, 2 * down);
      transform([&](Pointer top) { return (top + offset).load(lanes); });
    };
    const auto at_a_pair = [&] {
      Value point = Value::zero(kFloat);
      int index = 0;
      for (const double positive : winograd_points(square_)) {
        for (const double each : {positive, -positive})
          point = select(row == ++index, Value::number(kFloat, each), point);
      }
      point = splat(point, lanes);
      transform([&](Pointer top) {
        const std::vector<Value> taps = load_each(spaced(top, down, kWinogradWindow), 0, lanes);
        return multiply_add(multiply_add(taps[2], point, taps[1]), point, taps[0]);
      });
    };
    when((row == 0) | (row == side_ - 1), at_an_end, at_a_pair);
  }

  /// Sums each of the square's windows term by term. The sums replace the products of the points with the
  /// same row and column.
  void sum_windows(const Place& place, Value square, Value panel) const {
    const int64_t channels = std::min(slice_, channels_);
    loop(divide_up(channels_, slice_), [&](Value slice) {
      const Pointer weights = plain_weights(panel, slice);
      loop(rows_at(place), [&](Value row) {
        const Tile sums(micro_.accumulator, square_, vectors_);
        when(slice > 0, [&] { sums.load(products_at(row * side_, square), product_pitch_); });
        loop(kWinogradTaps, [&](Value tap) {
          TileOperands operands = {.right = columns_at(weights + tap * width_, kWinogradTaps * width_)};
          for (int column = 0; column < square_; ++column) {
            operands.left.push_back(
                input_at(place, row + tap / kWinogradWindow, tap % kWinogradWindow + column) +
                slice * slice_);
          }
          sums.accumulate(micro_, operands, channels, false);
        });
        sums.store(products_at(row * side_, square), product_pitch_);
      });
    });
  }

  void store_square(const Block& block, Value square, Value panel) const {
    const int lanes = target_.lanes;
    const Place place = place_of(block.first_square + square);
    const Value passed = (scratch_.at(passed_, worker_) + square).load();
    when(~passed, [&] { sum_windows(place, square, panel); });
    const Pointer halfway = Pointer::on_stack(kFloat, int64_t{square_} * side_ * lanes);
    const Value first = panel * width_;
    const Place later = place_of(block.first_square + square + kSquaresAhead);
    loop(square_, [&](Value row) { output_.prefetch(scope_, pixel_at(later, row), square_, first, width_); });
    output_.for_each_vector(first, min(first + width_, columns_), lanes, [&](Value channel, Value mask) {
      for (int column = 0; column < side_; ++column) {
        const std::vector<Pointer> points =
            spaced(products_at(column, square), product_pitch_ * side_, side_);
        store_each(spaced(halfway, side_ * lanes, square_), column * lanes,
                   transform_products(square_, load_each(points, channel - first, lanes)));
      }
      output_.store_vectors(scope_, channel, lanes, mask, [&](const Output::StoreRow& store_row) {
        loop(rows_at(place), [&](Value row) {
          const std::vector<Value> line = choose_each(
              passed,
              [&] {
                return transform_products(
                    square_, load_each(spaced(halfway, lanes, side_), row * (side_ * lanes), lanes));
              },
              [&] {
                return load_each(spaced(products_at(row * side_, square), product_pitch_, square_),
                                 channel - first, lanes);
              });
          const Value pixel = pixel_at(place, row);
          for (int i = 0; i < square_; ++i) {
            const bool always = i == 0 || (x_.output % square_).constant() == 0;
            when(always ? Value(true) : place.x + i < x_.output, [&] { store_row(pixel + i, line[i]); });
          }
        });
      });
    });
  }

  Scope& scope_;
  const Target& target_;
  const WinogradSchedule& schedule_;
  const MicroKernel& micro_;
  const int vectors_;
  const Output output_;
  const int square_;
  const int side_;
  const int width_;
  const int64_t channels_;
  const int64_t columns_;
  const WinogradLayout layout_;
  const PanelReader reader_;
  /// The channels that one pass of the products takes.
  const int64_t slice_;
  const Axis y_;
  const Axis x_;
  const Value squares_;
  const TileSplit groups_;
  /// Splits the groups.
  const EvenSplit blocks_;
  const Value block_squares_;
  const Value input_pitch_;
  const Value product_pitch_;
  WorkerScratch scratch_;
  WorkerScratch::Region zeros_;
  /// Whether each square of the block passed the test.
  WorkerScratch::Region passed_;
  WorkerScratch::Region inputs_;
  WorkerScratch::Region products_;
  Value worker_;
};

}  // namespace

void emit_winograd(Scope& scope, const ConvolutionKernel& convolution, const WinogradSchedule& schedule) {
  WinogradNest(scope, convolution, schedule).emit();
}

}  // namespace relay::compiler::codegen
