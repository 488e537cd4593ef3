#pragma once

#include "compiler/tir/expr.h"

namespace relay::compiler {

/// Never, for an integer.
inline Expr is_nan(const Expr& x) { return is_float(x.dtype()) ? binary(ExprKind::NotEqual, x, x) : false; }

}  // namespace relay::compiler
