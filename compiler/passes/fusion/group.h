#pragma once

#include <optional>
#include <vector>

#include "compiler/passes/fusion/graph.h"

namespace relay::compiler::fusion {

/// Operators that become one kernel.
struct Group {
  using Body = decltype(Kernel::body);

  /// The value that the kernel stores. The call stands where that was bound.
  Value result;
  std::vector<Value> members;
  /// A contraction's operands, which take the first buffers.
  std::vector<Value> operands;
  Body body;
  /// The member whose rule can fail, so that the error names its line. There is at most one such line.
  Value checked;

  bool is_map() const { return std::holds_alternative<MapKernel>(body); }

  /// An expression of the body, and the loops around it from the outermost in.
  struct Site {
    Expr* expr;
    Shape loops;
  };
  std::vector<Site> sites();
};

/// The value's own operator, as a map.
Group map_of(const Graph& graph, Value value);

/// The call of the group's kernel.
Binding call_of(const Graph& graph, Group group);

}  // namespace relay::compiler::fusion
