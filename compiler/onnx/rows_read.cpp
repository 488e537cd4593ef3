#include "compiler/onnx/rows_read.h"

#include <algorithm>
#include <ranges>
#include <span>

namespace relay::compiler::onnx {
namespace {

constexpr int64_t kAllRows = INT64_MAX;

template <typename T>
const T* find_attribute(const GraphNode& node, std::string_view name) {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? nullptr : std::get_if<T>(&found->second);
}

/// Goes through one graph from its last node to its first.
class RowTracer {
 public:
  RowTracer(const Graph& graph, RowsRead& found) : graph_(graph), found_(found) {
    for (const auto& [name, stored] : graph.initializers) constants_[name] = &stored;
    for (const Declaration& input : graph.inputs) constants_.erase(input.name);
    for (const GraphNode& node : graph.nodes) {
      const auto* stored = find_attribute<StoredTensor>(node, "value");
      if (stored != nullptr && node.qualified_op() == "Constant" && !node.outputs.empty())
        constants_[node.outputs[0]] = stored;
    }
  }

  /// The graph's outputs beyond those in `output_rows` are read whole.
  void trace(std::span<const int64_t> output_rows) {
    for (size_t i = 0; i < graph_.outputs.size(); ++i)
      note(graph_.outputs[i].name, i < output_rows.size() ? output_rows[i] : kAllRows);
    for (const GraphNode& node : graph_.nodes | std::views::reverse) visit(node);
  }

 private:
  using Integers = std::vector<int64_t>;

  void note(std::string_view name, int64_t rows) { rows_[name] = std::max({rows_[name], rows, int64_t{1}}); }

  void visit(const GraphNode& node) {
    Integers outputs;
    for (const std::string& name : node.outputs)
      outputs.push_back(rows_.contains(name) ? rows_[name] : kAllRows);
    const int64_t rows = outputs.empty() ? kAllRows : outputs[0];
    if (rows != kAllRows) found_[&node] = rows;
    for (size_t i = 0; i < node.inputs.size(); ++i) note(node.inputs[i], rows_of_input(node, i, rows));
    for (const Attribute& attribute : node.attributes | std::views::values) {
      const auto* inner = std::get_if<std::shared_ptr<const Graph>>(&attribute);
      if (inner == nullptr) continue;
      for (const std::string& name : (*inner)->captures) note(name, kAllRows);
      RowTracer(**inner, found_).trace(node.qualified_op() == "If" ? outputs : Integers());
    }
  }

  /// How many rows of an input give `rows` rows of the output.
  int64_t rows_of_input(const GraphNode& node, size_t input, int64_t rows) const {
    const std::string op = node.qualified_op();
    if (op == "Gather") {
      const auto* given = find_attribute<int64_t>(node, "axis");
      const int64_t axis = given != nullptr ? *given : 0;
      return (input == 0 ? axis > 0 : axis == 0) ? rows : kAllRows;
    }
    if (input != 0) return kAllRows;
    if (op == "Cast" || op == "Identity") return rows;
    if (op == "Slice") return rows_of_sliced(node, rows);
    if (op != "Squeeze") return kAllRows;
    const Integers axes = integers(node, "axes", 1).value_or(Integers());
    return !axes.empty() && std::ranges::min(axes) > 0 ? rows : kAllRows;
  }

  int64_t rows_of_sliced(const GraphNode& node, int64_t rows) const {
    const auto starts = integers(node, "starts", 1);
    const auto ends = integers(node, "ends", 2);
    const auto axes = integers(node, "axes", 3);
    const auto steps = integers(node, "steps", 4);
    if (!starts || !ends || !axes || !steps) return kAllRows;
    if (std::ranges::any_of(*axes, [](int64_t axis) { return axis < 0; })) return kAllRows;
    // Without axes, the first entries are those of the rows.
    const size_t entry = std::ranges::find(*axes, 0) - axes->begin();
    if (!axes->empty() && entry == axes->size()) return rows;
    if (entry >= starts->size() || entry >= ends->size()) return kAllRows;
    const bool runs_forward = entry >= steps->size() || (*steps)[entry] > 0;
    return runs_forward && (*starts)[entry] >= 0 && (*ends)[entry] >= 0 ? (*ends)[entry] : kAllRows;
  }

  /// A list that is an attribute in early opsets and an input later: empty if the node has neither, and
  /// nothing if it is no constant of this graph.
  std::optional<Integers> integers(const GraphNode& node, std::string_view name, size_t input) const {
    if (const auto* listed = find_attribute<Integers>(node, name)) return *listed;
    if (input >= node.inputs.size() || node.inputs[input].empty()) return Integers();
    const auto found = constants_.find(node.inputs[input]);
    if (found == constants_.end()) return std::nullopt;
    const NDArray& value = found->second->value;
    if (!value || value.dtype() != DType::Int64) return std::nullopt;
    return Integers(value.data_as<int64_t>(), value.data_as<int64_t>() + value.size());
  }

  const Graph& graph_;
  RowsRead& found_;
  std::unordered_map<std::string_view, const StoredTensor*> constants_;
  std::unordered_map<std::string_view, int64_t> rows_;
};

}  // namespace

RowsRead find_rows_read(const Graph& graph) {
  RowsRead found;
  RowTracer(graph, found).trace({});
  return found;
}

}  // namespace relay::compiler::onnx
