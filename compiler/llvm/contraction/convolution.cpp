// A convolution as a product whose rows are windows of the input; product.cpp has the loop nest. A *tap* is
// one position in the window. No window is ever copied out: a row is an address, and each tap is an offset
// from it that all rows share.
//
//   for each block of rows:
//     if the input needs padding or converting, copy the stretch of it that the block's windows cover
//     note where each row's window starts
//     for each tile, for each line of taps: sums += the rows, from that line's offset * the line's weights
//
// The padding of a dilated convolution may be larger than its input. So it is never copied: each row notes
// which of its taps lie in the input, and a tile skips those that none of its rows has.

#include "compiler/llvm/contraction/convolution.h"

#include <algorithm>

#include "compiler/llvm/contraction/product.h"
#include "compiler/llvm/contraction/unit_product.h"
#include "compiler/llvm/generators.h"

namespace relay::compiler::codegen {
namespace {

using Axis = ConvolutionKernel::Axis;

/// A row has a bit for each tap that it may skip, and a tap must be deep enough to pay for testing it.
constexpr int64_t kMaxSkippableTaps = 63;
constexpr int64_t kMinSkippableChannels = 16;
/// Along a lone axis, a window that reaches less far than this has too little padding to be worth skipping.
constexpr int64_t kMinSkippedReach = 128;

/// How much of an axis the windows cover, padding included.
Dim covered_extent(const Axis& axis) {
  return (axis.output - 1) * axis.stride + (axis.window - 1) * axis.dilation + 1;
}

bool reads_padding(const Axis& axis) {
  if (axis.padding_before != Dim(0)) return true;
  // An output that would be empty for a short input is written max(..., 0), which hides the bound.
  const Dim unpadded = floor_div(axis.input - (axis.window - 1) * axis.dilation - 1, axis.stride) + 1;
  return !provably(covered_extent(axis) <= axis.input) && axis.output != unpadded &&
         axis.output != max(unpadded, 0);
}

bool suits_skipping(const ConvolutionKernel& convolution, int64_t taps) {
  const Axis& last = convolution.axes.back();
  return convolution.padding_level == 0 && last.dilation > 1 && taps > 1 && taps <= kMaxSkippableTaps &&
         convolution.input_channels >= kMinSkippableChannels &&
         (convolution.axes.size() > 1 || (last.window - 1) * last.dilation >= kMinSkippedReach);
}

/// The windows lie in a source of (batch, axes..., channel). That is the input itself, unless it needs
/// padding, widening or a group picked out: then each block of rows copies the stretch of the source that it
/// covers.
class WindowRows final : public LeftOperand {
 public:
  WindowRows(Scope& scope, const ConvolutionKernel& convolution, const ProductShape& shape,
             const Encoding& encoding)
      : convolution_(convolution),
        shape_(shape),
        encoding_(encoding),
        channels_(*shape.padded_channels().constant()),
        copied_(convolution.groups > 1 || channels_ != convolution.input_channels ||
                scope.code().buffer(0).dtype() != encoding.stored) {
    const bool is_padded = std::ranges::any_of(convolution.axes, reads_padding);
    skips_padding_ = is_padded && !copied_ && suits_skipping(convolution, shape.taps);
    copied_ |= is_padded && !skips_padding_;
    Dim pitch = 1;
    Dim pixels = 1;
    is_regular_ = !skips_padding_;
    const int64_t spacing = convolution.axes.back().stride;
    axes_.resize(convolution.axes.size());
    for (size_t i = axes_.size(); i-- > 0;) {
      const Axis& axis = convolution.axes[i];
      const Dim extent = copied_ ? max(covered_extent(axis), 1) : axis.input;
      axes_[i] = {scope.emit(axis.input), max(scope.emit(axis.output), 1), scope.emit(axis.padding_before),
                  max(scope.emit(extent), 1), scope.emit(pitch)};
      is_regular_ &= axis.output == Dim(1) || pitch * axis.stride == pixels * spacing;
      reach_ = reach_ + axes_[i].pitch * ((axis.window - 1) * axis.dilation);
      pitch = pitch * extent;
      pixels = pixels * axis.output;
    }
    is_regular_ &= convolution.batch == Dim(1) || pitch == pixels * spacing;
    image_pitch_ = scope.emit(pitch);
  }

  int64_t segments() const override { return shape_.taps / joined_taps(); }

  Value segment_offset(Value segment) const override {
    Value position = 0;
    for (size_t i = axes_.size() - (joined_taps() > 1 ? 1 : 0); i-- > 0;) {
      const Axis& axis = convolution_.axes[i];
      position = position + (i == 0 ? segment : segment % axis.window) * (axes_[i].pitch * axis.dilation);
      segment = segment / axis.window;
    }
    return position * channels_;
  }

  void reserve(WorkerScratch& scratch, Value rows) override {
    if (copied_) scratch.reserve_label();
    if (!is_regular_) offsets_ = scratch.reserve(DType::Int64, rows);
    if (copied_) copy_ = scratch.reserve(encoding_.stored, most_positions(rows) * channels_);
    if (!skips_padding_) return;
    taps_inside_ = scratch.reserve(DType::Int64, rows);
    zeros_ = scratch.reserve(encoding_.stored, channels_);
  }

  Block prepare(Scope& outer, Value first_row, Value rows, const WorkerScratch& scratch, Value worker,
                const Once& once) const override {
    Scope scope(outer);
    const Value first_position = position_of(first_row);
    Pointer start = scope.code().buffer(0) + first_position * channels_;
    if (skips_padding_) {
      for (const SourceAxis& axis : axes_) start = start + -axis.padding * axis.pitch * channels_;
    } else if (copied_) {
      start = scratch.at(copy_, worker);
      once([&] { copy_source(scope, start, first_position, position_of(first_row + rows - 1) + reach_); });
    }
    const int64_t spacing = convolution_.axes.back().stride * channels_;
    if (is_regular_) {
      return {[=](Value row, int count) { return spaced(start + row * spacing, spacing, count); },
              shape_.step_depth, !copied_ && spacing == channels_ * shape_.taps};
    }

    const Pointer offsets = scratch.at(offsets_, worker);
    const Value width = axes_.back().output;
    for_each_stretch(first_row, first_row + rows, width, [&](Value line, Value begin, Value end) {
      const Value offset = (position_of(line * width) - first_position) * channels_;
      const Pointer entries = offsets + (line * width - first_row);
      loop(begin, end, 1, [&](Value x) { (entries + x).store(offset + x * spacing); });
    });
    const auto look_up = [=](Value row, int count) {
      std::vector<Pointer> starts;
      for (int i = 0; i < count; ++i) starts.push_back(start + (offsets + (row + i)).load());
      return starts;
    };
    if (!skips_padding_) return {look_up, shape_.step_depth};

    const Pointer taps = scratch.at(taps_inside_, worker);
    const Pointer zeros = scratch.at(zeros_, worker);
    note_taps_inside(taps, first_row, rows);
    zero_elements(zeros, channels_);
    return {.rows = look_up,
            .step = shape_.step_depth,
            .segments_present = [taps](Value row) { return (taps + row).load(); },
            .zeros = zeros};
  }

 private:
  struct SourceAxis {
    Value input;
    Value output;
    Value padding;
    Value extent;
    /// In positions, each of which is `channels_` elements.
    Value pitch;
  };

  /// Without dilation, the taps along the last axis are one run. That makes a few channels as fast as many.
  int64_t joined_taps() const {
    const Axis& last = convolution_.axes.back();
    return last.dilation == 1 ? last.window : 1;
  }

  /// Where a pixel's window starts.
  Value position_of(Value pixel) const {
    if (is_regular_) return pixel * convolution_.axes.back().stride;
    Value position = 0;
    for (size_t i = axes_.size(); i-- > 0;) {
      position = position + pixel % axes_[i].output * (axes_[i].pitch * convolution_.axes[i].stride);
      pixel = pixel / axes_[i].output;
    }
    return position + pixel * image_pitch_;
  }

  /// A bit, `spacing` from the last, for each tap along one axis that lies in the input.
  Value taps_inside(size_t index, Value position, int64_t spacing) const {
    const Axis& axis = convolution_.axes[index];
    const Variable bits(0);
    loop(axis.window, [&](Value tap) {
      const Value at = position * axis.stride + tap * axis.dilation - axes_[index].padding;
      bits.set(bits.get() | (cast(DType::Int64, (at >= 0) & (at < axes_[index].input)) << (tap * spacing)));
    });
    return bits.get();
  }

  /// Stores such bits for the whole window of each row. They are the product of those of its axes.
  void note_taps_inside(Pointer to, Value first_row, Value rows) const {
    const size_t last = axes_.size() - 1;
    const Value width = axes_[last].output;
    for_each_stretch(first_row, first_row + rows, width, [&](Value line, Value begin, Value end) {
      const Pointer entries = to + (line * width - first_row);
      Value lines = 1;
      int64_t spacing = 1;
      for (size_t i = last; i-- > 0;) {
        spacing *= convolution_.axes[i + 1].window;
        lines = lines * taps_inside(i, line % axes_[i].output, spacing);
        line = line / axes_[i].output;
      }
      loop(begin, end, 1, [&](Value x) { (entries + x).store(lines * taps_inside(last, x, 1)); });
    });
  }

  /// A bound on the positions that consecutive rows cover: for each axis, the most times that its index can
  /// advance, times the jump that this makes.
  Value most_positions(Value rows) const {
    Value positions = reach_;
    Value inner_pixels = 1;
    Value inner_span = 0;
    const auto advances = [&] { return ceil_div(max(rows - 1, 0), inner_pixels); };
    for (size_t i = axes_.size(); i-- > 0;) {
      const Value step = axes_[i].pitch * convolution_.axes[i].stride;
      positions = positions + advances() * (step - inner_span);
      inner_span = inner_span + (axes_[i].output - 1) * step;
      inner_pixels = inner_pixels * axes_[i].output;
    }
    return convolution_.batch == Dim(1) ? positions
                                        : positions + advances() * max(image_pitch_ - inner_span, 0);
  }

  /// The channels that only round a position up stay 0, since weights that come at run time have no 0 there.
  void write_padding(Pointer to, Value positions) const {
    const int64_t level = convolution_.padding_level;
    const int64_t used = convolution_.input_channels / convolution_.groups;
    fill_elements(to, positions * channels_, used == channels_ ? level : 0);
    if (used != channels_ && level != 0)
      loop(positions, [&](Value x) { fill_elements(to + x * channels_, used, level); });
  }

  /// Copies the source's positions from `begin` to `end` - 1, a line at a time.
  void copy_source(Scope& outer, Pointer to, Value begin, Value end) const {
    Scope scope(outer);
    const int lanes = scope.code().target().lanes;
    const int64_t all_channels = convolution_.input_channels;
    const int64_t group_channels = all_channels / convolution_.groups;
    const Pointer input = scope.code().buffer(0) + scope.emit(shape_.batch[0]) * group_channels;
    const SourceAxis& last = axes_.back();
    for_each_stretch(begin, end, last.extent, [&](Value line, Value first, Value stop) {
      const Pointer copy = to + (line * last.extent - begin) * channels_;
      Value inside = true;
      Value offset = -last.padding;
      Value pitch = last.input;
      for (size_t i = axes_.size() - 1; i-- > 0;) {
        const Value index = line % axes_[i].extent - axes_[i].padding;
        inside = inside & (index >= 0) & (index < axes_[i].input);
        offset = offset + index * pitch;
        pitch = pitch * axes_[i].input;
        line = line / axes_[i].extent;
      }
      const Pointer from = input + (offset + line * pitch) * all_channels;
      const Value low = min(max(last.padding, first), stop);
      const Value high = select(inside, min(max(last.padding + last.input, low), stop), low);

      write_padding(copy + first * channels_, low - first);
      if (channels_ == all_channels && convolution_.groups == 1) {
        copy_run({copy + low * channels_, encoding_}, from + low * channels_, (high - low) * channels_,
                 lanes);
      } else {
        loop(low, high, 1, [&](Value x) {
          copy_run({copy + x * channels_, encoding_}, from + x * all_channels, group_channels, lanes);
          if (channels_ > group_channels)
            zero_elements(copy + (x * channels_ + group_channels), channels_ - group_channels);
        });
      }
      write_padding(copy + high * channels_, stop - high);
    });
  }

  const ConvolutionKernel& convolution_;
  const ProductShape& shape_;
  const Encoding& encoding_;
  /// With their padding.
  int64_t channels_;
  bool copied_;
  bool skips_padding_;
  /// Whether all windows are evenly spaced, as those of a pointwise convolution are.
  bool is_regular_;
  std::vector<SourceAxis> axes_;
  Value image_pitch_;
  /// The positions from a window's first to its last, inclusive.
  Value reach_ = 1;
  WorkerScratch::Region offsets_;
  WorkerScratch::Region copy_;
  WorkerScratch::Region taps_inside_;
  WorkerScratch::Region zeros_;
};

}  // namespace

void generate(Scope& scope, const ConvolutionKernel& convolution) {
  const Kernel& kernel = scope.code().kernel();
  if (const auto* depthwise = std::get_if<DepthwiseSchedule>(kernel.schedule.get()))
    return emit_depthwise(scope, convolution, *depthwise);
  if (const auto* winograd = std::get_if<WinogradSchedule>(kernel.schedule.get()))
    return emit_winograd(scope, convolution, *winograd);
  const auto& schedule = std::get<ProductSchedule>(*kernel.schedule);
  if (!convolution.depthwise.empty()) return emit_separable(scope, convolution, schedule);
  const ProductShape shape(kernel, schedule);
  const Dim first_channel = shape.batch[0] * shape.columns;
  const Output output(convolution.epilogue, convolution.pixel, convolution.channel, shape.columns,
                      first_channel);
  const auto emit_on_vectors = [&](Scope& branch, const ProductSchedule& on_vectors) {
    // Joined taps are packed as unpadded ones are.
    ProductShape packed = schedule.joins_taps ? ProductShape(kernel, on_vectors) : shape;
    packed.batch = shape.batch;
    packed.right = shape.right;
    WindowRows rows(branch, convolution, packed, on_vectors.activations);
    emit_product(branch, on_vectors, packed, rows, output);
  };
  if (!schedule.tile.micro_kernel.unit) return emit_on_vectors(scope, schedule);
  emit_unit_product(scope, schedule, shape, output, emit_on_vectors);
}

}  // namespace relay::compiler::codegen
