#pragma once

// Brings values to one type: those of two branches, of a loop's trips, or in a sequence.

#include "compiler/ir/var.h"

namespace relay::compiler::onnx {

/// A type that values of both types can be coerced to, or none. Where their ranks differ, its rank is open.
Type unify(Module& module, const Type& a, const Type& b);
/// Whether the two unify without opening a rank.
bool ranks_agree(const Type& a, const Type& b);

/// The value as one of `type`, which is what its own unifies to.
Var coerce(Var value, const Type& type);

/// The value, with a plain tensor in place of each value of open rank. Only the host can read the result.
Var for_host(Module& module, Var value);

}  // namespace relay::compiler::onnx
