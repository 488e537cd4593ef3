#pragma once

#include <optional>

#include "compiler/llvm/contraction/matrix.h"
#include "compiler/llvm/contraction/panel_reader.h"

namespace relay::compiler::codegen {

/// The right operand of a product, as panels. Packed weights may be read in place. Otherwise a block of
/// panels at a time is made in scratch, by copying the operand or decoding its packed form.
class Panels {
 public:
  /// Reserves scratch for a block of `block_panels` by `block_steps`, unless `in_place`.
  Panels(const ProductShape& shape, const ProductSchedule& schedule, bool in_place, WorkerScratch& scratch,
         Value block_panels, Value block_steps);

  /// For the panels that `prepare` gives.
  const PanelReader& reader() const { return reader_; }

  struct Block {
    /// The first step of the block's first panel.
    Pointer first;
    /// Bytes from one panel to the next.
    Value stride;
    /// If the block was decoded: the packed bytes that follow its own, and how many of them make a step.
    Pointer next_packed;
    int64_t packed_step_bytes = 0;
  };
  /// The scope knows the batch symbols.
  Block prepare(Scope& scope, Value first_panel, Value panels, Value first_step, Value steps,
                Value worker) const;
  /// What the `tile`-th tile that works on one panel should fetch, so that the panel `next` is quickly made.
  Prefetch source_prefetch(Scope& scope, Value next, Value first_step, Value tile) const;

 private:
  Block packed_block(Scope& scope, Value first_panel, Value first_step) const;
  void copy_panel(Scope& scope, Pointer panel, Value index, Value first_step, Value steps) const;
  void copy_vectors(Pointer panel, const Matrix& from, Value columns, Value steps) const;
  void copy_interleaving(Scope& scope, Pointer panel, const Matrix& from, Value columns, Value first_step,
                         Value steps) const;

  const ProductShape& shape_;
  const Encoding& scratch_encoding_;
  const WorkerScratch& scratch_;
  const bool in_place_;
  const int width_;
  const std::optional<PanelLayout> layout_;
  const PanelReader reader_;
  WorkerScratch::Region region_;
};

}  // namespace relay::compiler::codegen
