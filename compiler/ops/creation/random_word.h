#pragma once

#include "compiler/tir/expr.h"

namespace relay::compiler {

/// A uint64 constant. The generators of random numbers work on such words.
inline Expr word(uint64_t value) { return Expr::integer(DType::UInt64, static_cast<int64_t>(value)); }

}  // namespace relay::compiler
