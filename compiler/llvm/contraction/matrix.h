#pragma once

// Matrices in memory, batches of them, and the scratch that they are copied to.

#include "compiler/kernels/product_shape.h"
#include "compiler/llvm/expr/scope.h"

namespace relay::compiler::codegen {

struct Matrix {
  Pointer first;
  Value row_stride;
  Value column_stride;

  Pointer at(Value row, Value column) const { return first + (row * row_stride + column * column_stride); }
  Matrix from(Value row, Value column) const { return {at(row, column), row_stride, column_stride}; }
  Matrix transposed() const { return {first, column_stride, row_stride}; }
};

/// The scope must know the batch symbols.
Matrix locate(Scope& scope, const StridedMatrix& matrix);

/// Binds the symbols to the row-major `index` of their extents, none of which is 0.
void bind_batch(Scope& scope, std::span<const Dim> symbols, Value index);

/// Copies consecutive elements, converting them to the type of `to`.
void copy_run(Pointer to, Pointer from, Value count, int lanes);
/// Copies to rows that are `stride` elements apart, converting likewise.
void copy_matrix(Pointer to, Value stride, const Matrix& from, Value rows, Value columns, int lanes);

/// Calls `body` for each stretch of `begin` to `end` - 1 that lies within one multiple of `inner`, with that
/// multiple's number and the stretch's bounds within it.
void for_each_stretch(Value begin, Value end, Value inner,
                      const std::function<void(Value outer, Value first, Value end)>& body);

/// Scratch memory, of which each worker has its own regions.
class WorkerScratch {
 public:
  struct Region {
    DType dtype = DType::UInt8;
    Value offset;
  };

  Region reserve(DType dtype, Value count);
  /// Allows `fill_once`.
  void reserve_label();
  /// Call once, after every `reserve`.
  void allocate();
  Pointer at(const Region& region, Value worker) const;
  /// Runs `fill`, unless the worker's last call had the same label, which is not negative. So neighbouring
  /// tasks share what the first of them prepared.
  void fill_once(Value worker, Value label, const Body& fill) const;

 private:
  Value bytes_ = 0;
  Pointer memory_;
  std::optional<Region> label_;
};

}  // namespace relay::compiler::codegen
