#pragma once

#include "compiler/llvm/contraction/tile.h"
#include "compiler/llvm/encodings/panel_read.h"
#include "compiler/schedule/pack_panels.h"

namespace relay::compiler::codegen {

/// Reads panels in any encoding. A panel is named by the address of its body at some `first_step`, as bytes.
class PanelReader {
 public:
  explicit PanelReader(const PanelLayout& layout) : PanelReader(layout.encoding, layout, layout.side_bytes) {}
  PanelReader(const Encoding& encoding, const PanelGeometry& geometry, int64_t side_bytes = 0)
      : encoding_(encoding), geometry_(geometry), side_bytes_(side_bytes) {}

  /// From one step of a panel to the next.
  int64_t step_bytes() const { return compiler::step_bytes(encoding_, geometry_); }

  /// The right operand of a tile that covers these panels, side by side.
  Columns columns(std::vector<Pointer> panels, Value first_step) const;
  /// Applies to that tile's finished sums what the encoding left for them.
  void finish(const Tile& tile, std::span<const Pointer> panels, Value first_step) const;

  /// Stores some steps of a panel as (step, column, depth within the step), in the type of `to`.
  void decode(Pointer to, Pointer panel, Value first_step, Value steps) const;
  /// The same in the panel itself if it is stored so, and otherwise on the stack.
  Pointer as_elements(DType type, Pointer panel, Value first_step, int64_t steps) const;

 private:
  int vectors() const { return geometry_.width / current_target().lanes; }
  int group_steps() const { return int(divide_up(encoding_.group_depth, geometry_.step_depth)); }
  /// `vector` counts over all the panels.
  PanelRead read_at(std::span<const Pointer> panels, Value first_step, int vector, Value group = 0,
                    int in_group = 0) const;

  Encoding encoding_;
  PanelGeometry geometry_;
  int64_t side_bytes_;
};

}  // namespace relay::compiler::codegen
