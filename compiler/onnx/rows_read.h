#pragma once

#include <unordered_map>

#include "compiler/onnx/model.h"

namespace relay::compiler::onnx {

/// For some nodes, a positive count: the graph's results do not change if the node's first output is cut
/// down to that many rows. Detectors keep the first few hundred survivors of tens of thousands of boxes.
using RowsRead = std::unordered_map<const GraphNode*, int64_t>;

/// Covers the graphs inside `graph` too.
RowsRead find_rows_read(const Graph& graph);

}  // namespace relay::compiler::onnx
