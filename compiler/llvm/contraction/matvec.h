#pragma once

// A vector of floats times a matrix that is read in place, for when too few rows share it to pay for packing.

#include "compiler/llvm/contraction/matrix.h"
#include "compiler/llvm/contraction/tile.h"

namespace relay::compiler::codegen {

/// The columns that emit_matvec is best given at a time; a multiple of the lanes.
int matvec_width(DType type, const StridedMatrix& matrix, const Dim& columns, const Target& target);

/// Stores at `sums` the products of a vector of `depth` elements with the first `columns` columns of
/// `matrix`, which is (depth, column). There are from 1 to `most_columns` of them, and `sums` has room for
/// `most_columns` rounded up to whole vectors.
void emit_matvec(const MicroKernel& micro, Pointer vector, Value vector_stride, const Matrix& matrix,
                 Value depth, Value columns, int most_columns, Pointer sums);

}  // namespace relay::compiler::codegen
