// Two contractions, a band at a time. A *slab* is the fewest rows of the second's result that a band may
// have: those at one place on the first axis of an image, if it has windows.
//
//   for each band of slabs:
//     move the rows of the link that the band shares with the last one to the front
//     the first stage computes the other rows of the link that the band reads
//     the second stage computes the band

#include "compiler/llvm/contraction/even_split.h"
#include "compiler/llvm/contraction/matrix.h"
#include "compiler/llvm/generators.h"
#include "compiler/schedule/plan.h"

namespace relay::compiler::codegen {
namespace {

/// Bands of the link start at multiples of this, so a matrix unit's tiles do not depend on the bands.
constexpr int64_t kBandAlignment = 32;

/// How the slabs of the second stage's result lie over the rows of the link.
struct Slabs {
  Slabs(Scope& scope, const Kernel& second) : all_rows(scope.emit(ProductShape(second).rows)) {
    count = ceil_div(all_rows, rows);
    const auto* convolution = std::get_if<ConvolutionKernel>(&second.body);
    if (convolution && !convolution->depthwise.empty()) convolution = convolution->depthwise.data();
    if (convolution == nullptr || convolution->groups == 1) return;

    axis = convolution->axes.data();
    input = scope.emit(axis->input);
    output = max(scope.emit(axis->output), 1);
    padding = scope.emit(axis->padding_before);
    rows = link_rows = 1;
    for (const ConvolutionKernel::Axis& inner : std::span(convolution->axes).subspan(1)) {
      rows = rows * scope.emit(inner.output);
      link_rows = link_rows * scope.emit(inner.input);
    }
    count = all_rows / max(rows, 1);
  }

  /// The first row of the link that a slab reads, or with `is_end`, the one after its last.
  Value link_row(Value slab, bool is_end) const {
    if (axis == nullptr) return (slab + int{is_end}) * link_rows;
    const int64_t reach = is_end ? (axis->window - 1) * axis->dilation + 1 : 0;
    const Value at = slab % output * axis->stride + reach - padding;
    return (slab / output * input + min(max(at, 0), input)) * link_rows;
  }

  Value all_rows;
  Value count;
  Value rows = kBandAlignment;
  /// For one place on the axis.
  Value link_rows = kBandAlignment;
  /// Null without windows.
  const ConvolutionKernel::Axis* axis = nullptr;
  Value input;
  Value output;
  Value padding;
};

void emit_stage(const KernelCode& chain, const Kernel& stage, std::vector<Pointer> buffers, Value first,
                Value end) {
  KernelCode code(stage, chain, std::move(buffers), {first, end - first});
  Scope scope(code);
  std::visit([&](const auto& body) { generate(scope, body); }, stage.body);
}

}  // namespace

void generate(Scope& scope, const ChainKernel& chain) {
  const KernelCode& code = scope.code();
  const ProductShape link_shape(*chain.first);
  const Value link_rows = scope.emit(link_shape.rows);
  const Value columns = scope.emit(link_shape.columns);
  const Pointer room = code.buffer(code.output_slot() + 1);
  const Slabs slabs(scope, *chain.second);
  const Value slab_bytes =
      slabs.link_rows * columns * ((slabs.axis ? slabs.axis->stride : 1) * size_of(room.dtype()));
  const int64_t band_bytes = chain_band_bytes(code.target());
  const EvenSplit bands(slabs.count, max(thread_count() * band_bytes / max(slab_bytes, 1), 1));

  // The rows of the link that the room holds.
  const Variable held_first(0);
  const Variable held_end(0);
  loop(bands.count(), [&](Value band) {
    const Value first_slab = bands.begin(band);
    const Value end_slab = bands.begin(band + 1);
    const Value first = slabs.link_row(first_slab, false) / kBandAlignment * kBandAlignment;
    const Value end =
        min(ceil_div(slabs.link_row(end_slab - 1, true), kBandAlignment) * kBandAlignment, link_rows);
    const Value first_new = max(first, held_end.get());
    if (slabs.axis) {
      copy_run(room, room + (first - held_first.get()) * columns, (first_new - first) * columns,
               code.target().lanes);
    }
    held_first.set(first);
    held_end.set(max(end, first_new));

    const Pointer link = room + -first * columns;
    std::vector<Pointer> before;
    std::vector<Pointer> after = {link};
    for (int slot = 0; slot <= code.output_slot(); ++slot)
      (slot < chain.first->input_count ? before : after).push_back(code.buffer(slot));
    before.push_back(link);
    emit_stage(code, *chain.first, std::move(before), first_new, held_end.get());
    emit_stage(code, *chain.second, std::move(after), first_slab * slabs.rows,
               min(end_slab * slabs.rows, slabs.all_rows));
  });
}

}  // namespace relay::compiler::codegen
