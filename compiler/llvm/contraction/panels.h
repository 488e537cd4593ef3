#pragma once

#include <optional>

#include "compiler/llvm/contraction/matrix.h"

namespace relay::compiler::codegen {

/// The right operand of a product as panels: packed at compile time, or else into scratch a block at a time.
class Panels {
 public:
  /// Reserves scratch for a block of `block_panels` by `block_steps`, if it needs any.
  Panels(Scope& scope, const ProductShape& shape, WorkerScratch& scratch, Value block_panels,
         Value block_steps);

  /// Elements from one step of a panel to the next.
  int64_t step() const { return int64_t{width_} * shape_.step_depth(); }

  struct Block {
    /// The first step of the block's first panel.
    Pointer first;
    /// Elements from one panel to the next.
    Value stride;
  };
  /// The scope knows the batch symbols.
  Block prepare(Scope& scope, Value first_panel, Value panels, Value first_step, Value steps,
                Value worker) const;

  /// The scales of the panel whose first step is at `panel`, if the format has any.
  std::optional<Pointer> scales(Pointer panel) const;

 private:
  void pack_pairs(Scope& scope, Pointer panel, const Matrix& from, Value columns, Value first_step,
                  Value steps) const;

  const ProductShape& shape_;
  const WorkerScratch& scratch_;
  int width_;
  std::optional<PanelLayout> layout_;
  WorkerScratch::Region region_;
};

}  // namespace relay::compiler::codegen
