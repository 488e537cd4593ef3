#pragma once

// The blocked, threaded loop nest that matrix products and convolutions share.

#include "compiler/llvm/contraction/matrix.h"
#include "compiler/llvm/contraction/output.h"

namespace relay::compiler::codegen {

/// The rows of a product. A row is some segments, each a run of consecutive steps.
class LeftOperand {
 public:
  virtual ~LeftOperand() = default;

  /// The same for every row. If there is more than one segment, both are constants.
  virtual int64_t segments() const { return 1; }
  /// In elements, from the start of a row.
  virtual Value segment_offset(Value /*segment*/) const { return 0; }

  /// Reserves what `prepare` needs for blocks of at most `rows` rows.
  virtual void reserve(WorkerScratch& scratch, Value rows) = 0;

  struct Block {
    /// The starts of `count` rows, from the block's `row`-th.
    std::function<std::vector<Pointer>(Value row, int count)> rows;
    /// In elements.
    Value step;
    /// Whether the rows follow one another in an input, with no gaps.
    bool is_dense = false;
    /// If set, gives a bit for each segment of a row. One whose bit is 0 is padding, and `zeros` stands for
    /// it.
    std::function<Value(Value row)> segments_present;
    Pointer zeros;
  };
  /// Makes a block of rows ready to read, in the schedule's encoding of activations. The scope knows the
  /// batch symbols. Copying belongs in `once`, which skips it if the worker's scratch already holds this
  /// block.
  using Once = std::function<void(const Body& fill)>;
  virtual Block prepare(Scope& scope, Value first_row, Value rows, const WorkerScratch& scratch, Value worker,
                        const Once& once) const = 0;
};

/// Emits the whole product. The caller deals with the calls that the schedule sends row by row.
void emit_product(Scope& scope, const ProductSchedule& schedule, const ProductShape& shape, LeftOperand& left,
                  const Output& output);

}  // namespace relay::compiler::codegen
