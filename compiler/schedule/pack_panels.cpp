#include "compiler/schedule/pack_panels.h"

#include <algorithm>

#include "runtime/error.h"

namespace relay::compiler {
namespace {

/// Keeps a panel's body as aligned as its vectors need.
constexpr int64_t kSideAlignment = 16;

template <typename Element>
void transpose_into(const NDArray& from, const NDArray& to) {
  const int64_t taps = to.shape()[0];
  const int64_t channels = to.shape()[1];
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      to.data_as<Element>()[tap * channels + channel] = from.data_as<Element>()[channel * taps + tap];
    }
  }
}

}  // namespace

PanelLayout::PanelLayout(const Packing& packing, const TileShape& tile, int64_t depth, int64_t columns,
                         const Target& target)
    : PanelGeometry{tile.vectors * target.lanes, tile.micro_kernel.step_depth, packing.block_depth},
      encoding(packing.encoding),
      panels(divide_up(columns, width)),
      side_bytes(
          round_up((block_depth == 0 ? 1 : divide_up(depth, block_depth)) * width * encoding.side_bytes,
                   kSideAlignment)),
      bytes(side_bytes + depth / step_depth * step_bytes(encoding, *this)) {}

PanelLayout::PanelLayout(const ProductShape& shape, const ProductSchedule& schedule, const Target& target)
    : PanelLayout(*schedule.packing, schedule.tile, *shape.padded_channels().constant() * shape.taps,
                  *shape.columns.constant(), target) {}

StoredWeights source_for(const Packing& packing, const StoredWeights& weights) {
  return packing.is_from_float32 ? as_float32(weights) : weights;
}

void pack_matrix(WeightMatrix matrix, const PanelLayout& layout, std::byte* to) {
  for (int64_t left = matrix.columns; left > 0; left -= layout.width, to += layout.bytes) {
    matrix.columns = std::min<int64_t>(layout.width, left);
    layout.encoding.pack(matrix, layout.panel_at(to));
    matrix.origin += layout.width * matrix.column_stride;
  }
}

NDArray pack_panels(const StoredWeights& weights, const ProductShape& shape, const ProductSchedule& schedule,
                    const Target& target) {
  const PanelLayout layout(shape, schedule, target);
  const StoredWeights source = source_for(*schedule.packing, weights);
  const int64_t matrices = *product(extents_of(shape.right_batch())).constant();
  const int64_t channels = *shape.channels.constant();
  const int64_t stride = *shape.right.row_stride.constant();
  const DType stored = layout.encoding.stored;
  NDArray packed = NDArray::zeros(stored, {matrices, layout.panels, layout.bytes / size_of(stored)});
  for (int64_t index = 0; index < matrices; ++index) {
    pack_matrix({.weights = &source,
                 .origin = origin_of_matrix(shape, index),
                 .runs = shape.taps,
                 .run_stride = channels * stride,
                 .run_length = channels,
                 .stride = stride,
                 .padded_run_length = *shape.padded_channels().constant(),
                 .columns = *shape.columns.constant(),
                 .column_stride = *shape.right.column_stride.constant()},
                layout, packed.data_as<std::byte>() + index * layout.panels * layout.bytes);
  }
  return packed;
}

NDArray pack_depthwise(const StoredWeights& weights, const ProductShape& shape) {
  const int64_t channels = *(shape.batch[0].extent() * shape.columns).constant();
  const NDArray given = shape.accumulator == DType::Float32 ? as_float32(weights) : weights.values;
  NDArray packed = NDArray::empty(given.dtype(), {shape.taps * *shape.channels.constant(), channels});
  switch (given.dtype()) {
    case DType::Float32: transpose_into<float>(given, packed); break;
    case DType::Float64: transpose_into<double>(given, packed); break;
    case DType::Int8: transpose_into<int8_t>(given, packed); break;
    case DType::UInt8: transpose_into<uint8_t>(given, packed); break;
    case DType::Int16: transpose_into<int16_t>(given, packed); break;
    default: internal_error("no depthwise generator takes these weights");
  }
  return packed;
}

}  // namespace relay::compiler
