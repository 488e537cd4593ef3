#include "compiler/llvm/contraction/matvec.h"
#include "compiler/llvm/contraction/product.h"
#include "compiler/llvm/generators.h"

namespace relay::compiler::codegen {
namespace {

/// Up to this many rows, packing a right operand at run time costs more than it saves.
constexpr int kMaxMatvecRows = 3;
/// A strided row that meets this many columns is worth copying first.
constexpr int64_t kMinColumnsForCopy = 128;

class MatrixRows final : public LeftOperand {
 public:
  MatrixRows(Scope& scope, const StridedMatrix& matrix, const ProductShape& shape)
      : matrix_(matrix),
        shape_(shape),
        depth_(scope.emit(shape.channels)),
        padded_depth_(scope.emit(shape.steps() * shape.step_depth())),
        copied_(scope.code().buffer(matrix.buffer).dtype() != shape.tile_type ||
                shape.steps() * shape.step_depth() != shape.channels ||
                (matrix.column_stride != Dim(1) &&
                 (shape.step_depth() > 1 || estimate(shape.columns) >= kMinColumnsForCopy))) {}

  void reserve(WorkerScratch& scratch, Value rows) override {
    if (!copied_) return;
    scratch.reserve_label();
    region_ = scratch.reserve(shape_.tile_type, rows * padded_depth_);
  }

  Block prepare(Scope& outer, Value first_row, Value rows, const WorkerScratch& scratch, Value worker,
                const Once& once) const override {
    Scope scope(outer);
    Matrix block = locate(scope, matrix_).from(first_row, 0);
    if (copied_) {
      const Pointer copy = scratch.at(region_, worker);
      once([&] {
        copy_matrix(copy, padded_depth_, block, rows, depth_, scope.code().target().lanes);
        when(depth_ < padded_depth_, [&] {
          loop(rows, [&](Value row) {
            zero_elements(copy + (row * padded_depth_ + depth_), padded_depth_ - depth_);
          });
        });
      });
      block = {copy, padded_depth_, 1};
    }
    return {[block](Value row, int count) { return spaced(block.at(row, 0), block.row_stride, count); },
            block.column_stride * shape_.step_depth(), !copied_ && matrix_.row_stride == shape_.channels};
  }

 private:
  const StridedMatrix& matrix_;
  const ProductShape& shape_;
  Value depth_;
  Value padded_depth_;
  bool copied_;
  WorkerScratch::Region region_;
};

/// Each row times the right operand in place. The rows are innermost, so they share a strip while it is
/// cached.
void emit_row_by_row(Scope& outer, const ProductShape& shape, const StridedMatrix& left,
                     const Output& output) {
  Scope scope(outer);
  const Target& target = scope.code().target();
  const int width = matvec_width(shape.right, shape.columns, target);
  const Value rows = scope.emit(shape.rows);
  const Value columns = scope.emit(shape.columns);
  const Value depth = scope.emit(shape.channels);
  const Value strips = ceil_div(columns, width);
  const Value count = scope.emit(product(extents_of(shape.batch))) * strips * rows;
  const bool all_whole = floor_mod(shape.columns, width) == Dim(0);
  const Value cycles = count * (depth + 16) * min(columns, width) / target.lanes;
  parallel_ranges(count, cycles, [&](Value begin, Value end, Value) {
    const Pointer sums = Pointer::on_stack(DType::Float32, width);
    for_each_stretch(begin, end, rows, [&](Value index, Value first_row, Value end_row) {
      Scope batch(scope);
      bind_batch(batch, shape.batch, index / max(strips, 1));
      const Value column = strips.constant() == 1 ? Value(0) : index % max(strips, 1) * width;
      const Value strip_columns = all_whole ? Value(width) : min(columns - column, width);
      const Matrix vectors = locate(batch, left);
      const Matrix strip = locate(batch, shape.right).from(0, column);
      loop(first_row, end_row, 1, [&](Value row) {
        emit_matvec(target, vectors.at(row, 0), vectors.column_stride, strip, depth, strip_columns, width,
                    sums);
        output.store_block(batch, {sums, width, 1, width}, width, row, column);
      });
    });
  });
}

}  // namespace

void generate(Scope& scope, const MatMulKernel& matmul) {
  const Kernel& kernel = scope.code().kernel();
  const ProductShape shape(kernel);
  const StridedMatrix left(matmul.left, matmul.row, matmul.depth);
  const Output output(matmul.epilogue, matmul.row, matmul.column, shape.columns);
  if (has_few_columns(kernel, scope.code().target())) return emit_row_by_row(scope, shape, left, output);

  const bool has_matvec = !kernel.schedule->packed && shape.accumulator == DType::Float32 &&
                          suits_matvec(left.column_stride, shape.right);
  when(
      has_matvec ? scope.emit(shape.rows) <= kMaxMatvecRows : Value(false),
      [&] { emit_row_by_row(scope, shape, left, output); },
      [&] {
        Scope branch(scope);
        MatrixRows rows(branch, left, shape);
        emit_product(branch, shape, rows, output, has_matvec ? kMaxMatvecRows + 1 : 1);
      });
}

}  // namespace relay::compiler::codegen
