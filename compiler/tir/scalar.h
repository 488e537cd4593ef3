#pragma once

// Each ExprKind on single values, by the VM's arithmetic. Folding and the plain evaluator share it.
// Integers and bools travel as int64, extended from their own width; floats as double, rounded to their type.

#include <cstdint>

#include "compiler/tir/expr.h"
#include "vm/scalar_ops.h"

namespace relay::compiler {

union Scalar {
  int64_t bits;
  double number;
};

/// The VM's name for an operation on one operand, or on two.
UnaryOp unary_op(ExprKind kind);
BinaryOp binary_op(ExprKind kind);

int64_t wrap_to(DType dtype, int64_t bits);
double round_to(DType dtype, double number);

Scalar convert(Scalar value, DType from, DType to);
Scalar reinterpret(Scalar value, DType from, DType to);
/// `dtype` is the operands' type.
Scalar apply_unary(ExprKind kind, DType dtype, Scalar x);
Scalar apply_binary(ExprKind kind, DType dtype, Scalar a, Scalar b);

Scalar read_element(const void* data, DType dtype, int64_t offset);
void write_element(void* data, DType dtype, int64_t offset, Scalar value);

/// Between a constant expression and its value.
Scalar value_of(const Expr& constant);
Expr to_expr(DType dtype, Scalar value);

/// The operation that a reduction repeats.
ExprKind combiner_of(Reduction reduction);

}  // namespace relay::compiler
