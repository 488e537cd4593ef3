#pragma once

// Lays constant weights out in the order in which a kernel reads them.

#include "compiler/schedule/product_shape.h"
#include "compiler/schedule/weight_matrix.h"

namespace relay::compiler {

/// The sizes of packed panels, which lie one after another.
struct PanelLayout : PanelGeometry {
  /// `depth` counts the padding.
  PanelLayout(const Packing& packing, const TileShape& tile, int64_t depth, int64_t columns,
              const Target& target);
  PanelLayout(const ProductShape& shape, const ProductSchedule& schedule, const Target& target);

  Encoding encoding;
  /// For one matrix.
  int64_t panels;
  /// Of one panel.
  int64_t side_bytes;
  int64_t bytes;

  Panel panel_at(std::byte* start) const { return {*this, start, start + side_bytes}; }
};

/// The bytes of a panel's body that one step reads.
inline int64_t step_bytes(const Encoding& encoding, const PanelGeometry& panel) {
  return int64_t{panel.width} * panel.step_depth * encoding.bits / 8;
}

/// The weights as `packing` wants them given to its encoding.
StoredWeights source_for(const Packing& packing, const StoredWeights& weights);

/// Packs a matrix into zeroed memory.
void pack_matrix(WeightMatrix matrix, const PanelLayout& layout, std::byte* to);

/// The right operand, as (matrix, panel, the panel's bytes in the encoding's stored type).
NDArray pack_panels(const StoredWeights& weights, const ProductShape& shape, const ProductSchedule& schedule,
                    const Target& target);

/// (channel, tap, input) becomes (tap, input, channel), in the accumulator's type.
NDArray pack_depthwise(const StoredWeights& weights, const ProductShape& shape);

}  // namespace relay::compiler
