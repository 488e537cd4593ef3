#pragma once

// Which rows of an operator's operands give which rows of its result.

#include <optional>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// Where a tensor keeps its rows: its `axis` has `outer` * rows * `inner` entries, since a reshape may have
/// merged other axes with theirs.
struct RowAxis {
  int axis = 0;
  Dim outer = 1;
  Dim inner = 1;

  bool operator==(const RowAxis&) const = default;
};

/// For each operand, where it has the rows; none if every row of the result reads all of it.
using OperandRows = std::vector<std::optional<RowAxis>>;

/// None unless the binding calls an operator that cannot fail, and that computes each of its result's `rows`
/// rows from the same row of its operands.
std::optional<OperandRows> rows_of_operands(const Function& function, const Binding& binding,
                                            const RowAxis& place, const Dim& rows);

}  // namespace relay::compiler
