// A matrix product. Most go through the nest of product.cpp, for which this file supplies the rows. Those
// with very few columns, or very few rows and no packed weights, go row by row:
//
//   in parallel, for each batch and strip of columns:
//     for each row: store epilogue(row times the strip, read in place)

#include "compiler/llvm/contraction/block_product.h"
#include "compiler/llvm/contraction/matvec.h"
#include "compiler/llvm/contraction/product.h"
#include "compiler/llvm/contraction/unit_product.h"
#include "compiler/llvm/generators.h"
#include "compiler/schedule/plan.h"

namespace relay::compiler::codegen {
namespace {

class MatrixRows final : public LeftOperand {
 public:
  MatrixRows(Scope& scope, const StridedMatrix& matrix, const ProductShape& shape,
             const ProductSchedule& schedule)
      : matrix_(matrix),
        shape_(shape),
        encoding_(schedule.activations),
        depth_(scope.emit(shape.channels)),
        padded_depth_(scope.emit(shape.padded_channels())) {
    const bool is_encoded = scope.code().buffer(matrix.buffer).dtype() == encoding_.stored;
    const bool is_strided = matrix.column_stride != Dim(1);
    const bool wants_dense_rows = shape.step_depth > 1 || estimate(shape.columns) >= kMinColumnsForCopy;
    const Target& target = scope.code().target();
    const bool is_crowded =
        rows_conflict(matrix.row_stride * size_of(encoding_.stored), schedule.tile.rows, target);
    // One more line between rows spreads them over the cache's sets.
    const bool staggers =
        rows_conflict(shape.padded_channels() * size_of(encoding_.stored), schedule.tile.rows, target);
    pitch_ = padded_depth_ + (staggers ? kCacheLine / size_of(encoding_.stored) : 0);
    copied_ = (is_crowded && estimate(shape.columns) >= kMinColumnsForCopy) || !is_encoded ||
              shape.padded_channels() != shape.channels || (is_strided && wants_dense_rows);
  }

  void reserve(WorkerScratch& scratch, Value rows) override {
    if (!copied_) return;
    scratch.reserve_label();
    region_ = scratch.reserve(encoding_.stored, rows * pitch_);
  }

  Block prepare(Scope& outer, Value first_row, Value rows, const WorkerScratch& scratch, Value worker,
                const Once& once) const override {
    Scope scope(outer);
    Matrix block = locate(scope, matrix_).from(first_row, 0);
    if (copied_) {
      const Pointer copy = scratch.at(region_, worker);
      once([&] {
        copy_matrix({copy, encoding_}, pitch_, block, rows, depth_, scope.code().target().lanes);
        when(depth_ < padded_depth_, [&] {
          loop(rows,
               [&](Value row) { zero_elements(copy + (row * pitch_ + depth_), padded_depth_ - depth_); });
        });
      });
      block = {copy, pitch_, 1};
    }
    return {[block](Value row, int count) { return spaced(block.at(row, 0), block.row_stride, count); },
            block.column_stride * shape_.step_depth, !copied_ && matrix_.row_stride == shape_.channels};
  }

 private:
  const StridedMatrix& matrix_;
  const ProductShape& shape_;
  const Encoding& encoding_;
  Value depth_;
  Value padded_depth_;
  Value pitch_;
  bool copied_;
  WorkerScratch::Region region_;
};

/// Each row times the right operand in place. The rows are innermost, so they share a strip while it is
/// cached.
void emit_row_by_row(Scope& outer, const MicroKernel& micro, const ProductShape& shape,
                     const StridedMatrix& left, const Output& output) {
  Scope scope(outer);
  const Target& target = scope.code().target();
  const int width = matvec_width(shape.accumulator, shape.right, shape.columns, target);
  const Value rows = scope.emit(shape.rows);
  const Value columns = scope.emit(shape.columns);
  const Value depth = scope.emit(shape.channels);
  const Value strips = ceil_div(columns, width);
  const Value count = scope.emit(product(extents_of(shape.batch))) * strips * rows;
  const bool all_whole = floor_mod(shape.columns, width) == Dim(0);
  const Value cycles = count * (depth + 16) * min(columns, width) / target.lanes;
  parallel_ranges(count, cycles, [&](Value begin, Value end, Value) {
    const Pointer sums = Pointer::on_stack(micro.accumulator, width);
    for_each_stretch(begin, end, rows, [&](Value index, Value first_row, Value end_row) {
      Scope batch(scope);
      bind_batch(batch, shape.batch, index / max(strips, 1));
      const Value column = strips.constant() == 1 ? Value(0) : index % max(strips, 1) * width;
      const Value strip_columns = all_whole ? Value(width) : min(columns - column, width);
      const Matrix vectors = locate(batch, left);
      const Matrix strip = locate(batch, shape.right).from(0, column);
      loop(first_row, end_row, 1, [&](Value row) {
        emit_matvec(micro, vectors.at(row, 0), vectors.column_stride, strip, depth, strip_columns, width,
                    sums);
        output.store_block(batch, {sums, width, 1, width}, width, row, column);
      });
    });
  });
}

void emit_on_vectors(Scope& scope, const ProductSchedule& schedule, const ProductShape& shape,
                     const StridedMatrix& left, const Output& output) {
  when(
      schedule.most_single_rows > 0 ? scope.emit(shape.rows) <= schedule.most_single_rows : Value(false),
      [&] { emit_row_by_row(scope, schedule.tile.micro_kernel, shape, left, output); },
      [&] {
        Scope branch(scope);
        MatrixRows rows(branch, left, shape, schedule);
        emit_product(branch, schedule, shape, rows, output);
      });
}

}  // namespace

void generate(Scope& scope, const MatMulKernel& matmul) {
  const Kernel& kernel = scope.code().kernel();
  const StridedMatrix left(matmul.left, matmul.row, matmul.depth);
  const Output output(matmul.epilogue, matmul.row, matmul.column, matmul.column.extent());
  if (const auto* rows = std::get_if<RowByRowSchedule>(kernel.schedule.get()))
    return emit_row_by_row(scope, rows->micro_kernel, ProductShape(kernel), left, output);

  const auto& schedule = std::get<ProductSchedule>(*kernel.schedule);
  const ProductShape shape(kernel, schedule);
  const bool has_unit = schedule.tile.micro_kernel.unit.has_value();
  const auto emit_on_unit = [&] {
    emit_unit_product(scope, schedule, shape, output, [&](Scope& branch, const ProductSchedule& on_vectors) {
      emit_on_vectors(branch, on_vectors, shape, left, output);
    });
  };
  if (schedule.block_kernel) {
    return when(has_unit ? scope.emit(shape.rows) >= kMinRowsForUnitOverBlocks : Value(false), emit_on_unit,
                [&] { emit_block_product(scope, schedule, shape, left, output); });
  }
  has_unit ? emit_on_unit() : emit_on_vectors(scope, schedule, shape, left, output);
}

}  // namespace relay::compiler::codegen
