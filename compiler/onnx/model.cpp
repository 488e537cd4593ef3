#include "compiler/onnx/model.h"

#include <array>
#include <set>

#include "compiler/ir/packed_levels.h"
#include "runtime/error.h"

namespace relay::compiler::onnx {
namespace {

// In the order of TensorProto.DataType.
constexpr std::array<std::string_view, 29> kElementNames = {
    "undefined",      "float32",    "uint8",          "int8",       "uint16",    "int16",
    "int32",          "int64",      "string",         "bool",       "float16",   "float64",
    "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
    "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};

std::string_view advice_for(std::string_view element) {
  if (element == "string") return "turn text into integers before the model";
  if (element.starts_with("complex")) return "keep real and imaginary parts along a last axis of length 2";
  if (element.starts_with("float")) return "export the model with float16 or 8-bit integers";
  if (element.starts_with("int") || element.starts_with("uint")) {
    return "only DequantizeLinear reads it, from an initializer; elsewhere quantise to 8 bits";
  }
  return "the model is damaged, or newer than this compiler";
}

std::vector<std::string> names_needed_by(const GraphNode& node) {
  std::vector<std::string> names = node.inputs;
  std::erase(names, "");
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute)) {
      names.insert(names.end(), (*graph)->captures.begin(), (*graph)->captures.end());
    }
  }
  return names;
}

using Producers = std::unordered_map<std::string, size_t>;

/// A depth-first order, which leaves a graph that is already in order as it is.
std::vector<size_t> dependency_order(const Graph& graph, const std::vector<std::vector<std::string>>& needs,
                                     const Producers& producers) {
  enum class Mark : uint8_t { New, Open, Done };
  std::vector<Mark> marks(needs.size(), Mark::New);
  std::vector<size_t> next_need(needs.size(), 0);
  std::vector<size_t> order;
  for (size_t root = 0; root < needs.size(); ++root) {
    if (marks[root] == Mark::Done) continue;
    std::vector<size_t> path = {root};
    while (!path.empty()) {
      const size_t node = path.back();
      marks[node] = Mark::Open;
      if (next_need[node] == needs[node].size()) {
        marks[node] = Mark::Done;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const std::string& name = needs[node][next_need[node]++];
      const auto producer = producers.find(name);
      if (producer == producers.end() || marks[producer->second] == Mark::Done) continue;
      if (marks[producer->second] == Mark::Open) {
        fail("the graph has a cycle: '{}', an input of a {} node, depends on that node", name,
             graph.nodes[node].op());
      }
      path.push_back(producer->second);
    }
  }
  return order;
}

}  // namespace

std::string element_name(int64_t element) {
  if (element < 0 || element >= std::ssize(kElementNames)) return fmt::format("number {}", element);
  return std::string(kElementNames[element]);
}

std::optional<DType> find_dtype(int64_t element) { return parse_dtype(element_name(element)); }

DType dtype_of(int64_t element) {
  if (const auto dtype = find_dtype(element)) return *dtype;
  const std::string name = element_name(element);
  fail("element type {} is not supported: {}", name, advice_for(name));
}

NDArray PackedIntegers::pack(const NDArray& integers) const {
  return pack_levels(integers.reshaped(shape.empty() ? std::vector<int64_t>{1} : shape), bits);
}

NDArray PackedIntegers::unpack(const NDArray& rows) const {
  return unpack_levels(rows, bits, dtype, row_length()).reshaped(shape);
}

void order_nodes(Graph& graph) {
  std::set<std::string_view> given;
  for (const Declaration& input : graph.inputs) given.insert(input.name);
  for (const auto& [name, tensor] : graph.initializers) given.insert(name);

  Producers producers;
  std::vector<std::vector<std::string>> needs;
  for (const GraphNode& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty() && (given.contains(name) || !producers.emplace(name, needs.size()).second)) {
        fail("the value '{}' is defined twice", name);
      }
    }
    needs.push_back(names_needed_by(node));
  }

  std::vector<GraphNode> ordered;
  auto note_use = [&](const std::string& name) {
    const bool is_first = graph.last_use.insert_or_assign(name, ordered.size()).second;
    if (is_first && !given.contains(name) && !producers.contains(name)) graph.captures.push_back(name);
  };
  for (const size_t node : dependency_order(graph, needs, producers)) {
    for (const std::string& name : needs[node]) note_use(name);
    ordered.push_back(std::move(graph.nodes[node]));
  }
  for (const Declaration& output : graph.outputs) note_use(output.name);
  graph.nodes = std::move(ordered);
}

}  // namespace relay::compiler::onnx
