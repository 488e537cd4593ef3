#pragma once

// Attention without a matrix of scores.

#include "compiler/llvm/contraction/matrix.h"
#include "compiler/llvm/contraction/output.h"
#include "compiler/llvm/contraction/visible_keys.h"

namespace relay::compiler::codegen {

/// What both methods need.
struct Attention {
  static constexpr DType kFloat = DType::Float32;

  Attention(Scope& scope, const AttentionKernel& kernel);

  static Value minus_infinity(int lanes);
  /// What to subtract from scores whose maximum is `peak`. While all are masked, each must weigh 0, not NaN.
  static Value shift_for(Value peak);
  /// The factor that normalises weights whose sum is `total`. A sum over no positions is 0.
  Value normalizer(Value total) const;

  /// Whether the matrix is float16, and so must be copied before it is multiplied.
  bool is_narrow(const StridedMatrix& matrix) const {
    return scope.code().buffer(matrix.buffer).dtype() != kFloat;
  }

  Scope& scope;
  const AttentionKernel& kernel;
  const AttentionSchedule& schedule;
  const MicroKernel& micro;
  const Target& target;
  const Expr score;
  const StridedMatrix query;
  /// (depth, position)
  const StridedMatrix key;
  const StridedMatrix value;
  const VisibleKeys visible;
  const Output output;
  const Value batches;
  const Value rows;
  const Value positions;
  const Value depth;
  const Value columns;
};

/// One query at a time, as in decoding. The keys and the values must suit emit_matvec.
void emit_single_queries(const Attention& attention);
void emit_query_panels(const Attention& attention);
/// Gives true if the schedule's matrix unit met a sum that is not finite. Vectors must then do it all again.
Value try_attention_on_unit(const Attention& attention);

}  // namespace relay::compiler::codegen
