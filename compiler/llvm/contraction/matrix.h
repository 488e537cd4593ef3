#pragma once

// Matrices in memory, batches of them, and the scratch that they are copied to.

#include "compiler/llvm/expr/scope.h"
#include "compiler/schedule/product_shape.h"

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

/// Where a copy goes, and in what form.
struct Destination {
  /// The elements are converted to the pointer's type.
  Destination(Pointer to) : first(to) {}
  Destination(Pointer to, const Encoding& encoding) : first(to), encode(encoding.encode) {}

  Destination operator+(Value elements) const;
  void store(Value elements, Value mask = {}) const {
    first.store(encode ? encode(elements) : cast(first.dtype(), elements), mask);
  }

  Pointer first;
  Value (*encode)(Value elements) = nullptr;
};

/// Copies consecutive elements.
void copy_run(Destination to, Pointer from, Value count, int lanes);
/// Copies to rows that are `stride` elements apart.
void copy_matrix(Destination to, Value stride, const Matrix& from, Value rows, Value columns, int lanes);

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
  /// In its place, if the workers also share `count` elements. Gives those.
  Pointer allocate_with_shared(DType dtype, Value count);
  Pointer at(const Region& region, Value worker) const;
  /// Runs `fill`, unless the worker's last call had the same label, which is not negative. So neighbouring
  /// tasks share what the first of them prepared.
  void fill_once(Value worker, Value label, const Body& fill) const;

 private:
  Value bytes_ = 0;
  Pointer memory_;
  std::optional<Region> label_;
};

/// Sets `count` elements to an integer.
void fill_elements(Pointer to, Value count, int64_t value);

}  // namespace relay::compiler::codegen
