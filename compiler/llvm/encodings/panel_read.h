#pragma once

// What every encoding's file needs.

#include "compiler/llvm/builder/memory.h"
#include "compiler/schedule/catalog.h"
#include "compiler/schedule/weight_matrix.h"

namespace relay::compiler::codegen {

/// The place in a panel of one vector of columns, at one step. Both pointers are to bytes.
struct PanelRead : PanelGeometry {
  Pointer side;
  /// The body, from the step `first_step` on.
  Pointer body;
  Value first_step;
  /// The step is `group + in_group` after `first_step`. Those two Values are multiples of the steps that the
  /// encoding decodes at once.
  Value group;
  int in_group;
  int column;
  int lanes;

  /// For a body of whole elements, laid out as index_of says.
  Value load_elements(DType type) const {
    const Pointer first = body.as(type) + column * step_depth;
    return (first + (group + in_group) * (width * step_depth)).load(lanes * step_depth);
  }
};

/// Fills such a body with convert(element, column).
template <typename From, typename To, typename Convert>
void pack_elements(const WeightMatrix& columns, const Panel& panel, Convert convert) {
  To* body = reinterpret_cast<To*>(panel.body);
  columns.for_each<From>([&](int64_t depth, int64_t column, From element) {
    body[panel.index_of(depth, column)] = convert(element, column);
  });
}

template <typename T>
void copy_elements(const WeightMatrix& columns, const Panel& panel) {
  pack_elements<T, T>(columns, panel, [](T element, int64_t) { return element; });
}

template <typename T>
T element_at(const Panel& panel, int64_t depth, int column) {
  return reinterpret_cast<const T*>(panel.body)[panel.index_of(depth, column)];
}

/// Whether the model stores the weights in this type, without scales.
template <DType kType>
bool is_stored_as(const StoredWeights& weights) {
  return !weights.quantization && weights.values.dtype() == kType;
}

}  // namespace relay::compiler::codegen
