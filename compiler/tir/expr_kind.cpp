#include "compiler/tir/expr_kind.h"

#include <algorithm>

namespace relay::compiler {

static_assert(std::ranges::all_of(kExprTraits,
                                  [](const ExprTraits& row) { return &traits_of(row.kind) == &row; }),
              "each row of kExprTraits must stand at its kind's place");

bool accepts(ExprKind kind, DType dtype) {
  switch (traits_of(kind).operand_types) {
    case OperandTypes::Numbers: return dtype != DType::Bool;
    case OperandTypes::Floats: return is_float(dtype);
    case OperandTypes::Integers: return is_integer(dtype);
    case OperandTypes::Bits: return !is_float(dtype);
    case OperandTypes::Any: break;
  }
  return true;
}

}  // namespace relay::compiler
