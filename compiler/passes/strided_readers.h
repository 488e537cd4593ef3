#pragma once

#include "compiler/passes/fusion/graph.h"

namespace relay::compiler {

/// Whether a product's `result` could be some columns of a wider tensor at no cost: no reader would need a
/// copy of it, and no reader is an operator that fusion would have made the product's epilogue.
bool is_read_by_strides(const fusion::Graph& graph, Value result);

}  // namespace relay::compiler
