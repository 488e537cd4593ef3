#pragma once

// An operand that a call leaves out is the empty tuple, `()`. Those at the end may also be missing.

#include "compiler/ir/var.h"

namespace relay::compiler {

/// Null if it is left out.
inline Var optional_operand(Builder& b, const Values& args, size_t index) {
  if (index >= args.size() || b.type(args[index]) == Type(TupleType{})) return {};
  return {b, args[index]};
}

/// Calls the operator, and leaves out each operand that is null.
inline Var call_leaving_out(Builder& b, std::string_view op, Vars operands, Attrs attrs) {
  while (!operands.empty() && !operands.back()) operands.pop_back();
  Values args;
  for (const Var operand : operands) args.push_back(operand ? operand : b.tuple({}));
  return {b, b.call(op, std::move(args), std::move(attrs))};
}

}  // namespace relay::compiler
