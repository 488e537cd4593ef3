#pragma once

// How an ONNX operator is imported: a converter maps one node onto the compiler's operators. It reports a
// mistake with `fail`; the node's place is put before the message.

#include <functional>
#include <map>
#include <set>

#include "compiler/ir/var.h"
#include "compiler/onnx/model.h"
#include "compiler/ops/common.h"

namespace relay::compiler::onnx {

/// What a converter has asked of its node.
struct PartsRead {
  std::set<std::string_view> attributes;
  std::set<size_t> inputs;
};

/// A sequence whose tensors can be computed from their positions, without a walk along it.
struct IndexedSequence {
  Dim length;
  std::function<Var(const Dim& position)> at;
};
/// By the id of the sequence's value.
using IndexedSequences = std::map<int, IndexedSequence>;

/// One node, as its converter sees it. A getter without a fallback throws an Error if there is nothing to
/// get. The node is refused unless the getters have read all its inputs and attributes; see unread_parts.h.
struct NodeCall {
  Builder& b;
  /// For the data types of sequences and optionals.
  Module& module;
  int64_t opset;
  const GraphNode& node;
  /// Null where the node leaves one out.
  Vars inputs;
  std::map<std::string_view, const Attribute*> attributes;
  /// Imports one of the node's graphs, in the node's scope.
  std::function<Vars(const Graph& graph, const Vars& arguments)> run_graph;
  /// Whether the converter may take a likely condition on sizes to hold. If it says yes, the runs on which
  /// the condition fails take another body, in which it says no.
  std::function<bool(const Dim& condition)> presume;
  IndexedSequences* indexed = nullptr;
  /// Where the getters note what they read, if anywhere.
  PartsRead* read = nullptr;
  /// The inputs that are constants of 2-bit or 4-bit integers, by position. Only the operators that
  /// dequantise get any.
  std::map<size_t, PackedIntegers> packed_inputs;
  /// If set, the first output may stop after this many rows; see rows_read.h.
  std::optional<int64_t> rows_read = std::nullopt;

  Var input(size_t index) const;
  /// Checks the rank too.
  Var input(size_t index, int rank) const;
  /// Null if it is left out.
  Var optional(size_t index) const;
  Vars inputs_from(size_t first) const;
  bool wants_output(size_t index) const {
    return index < node.outputs.size() && !node.outputs[index].empty();
  }
  Var var(Value value) const { return {b, value}; }

  bool has(std::string_view name) const { return attributes.contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  /// An integer that must be 1 or more.
  int64_t positive(std::string_view name, std::optional<int64_t> fallback = {}) const;
  /// An integer that must be 0 or 1.
  bool flag(std::string_view name, bool fallback = false) const;
  double number(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name) const;
  /// The text, which must be one of `choices`. The first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  std::vector<int64_t> integers(std::string_view name) const;
  /// `count` integers, which are all `fallback` by default.
  std::vector<int64_t> integers(std::string_view name, size_t count, int64_t fallback) const;
  /// These two are empty by default.
  std::vector<double> numbers(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  Var tensor(std::string_view name) const;
  const DeclaredType& type(std::string_view name) const;
  const Graph& graph(std::string_view name) const;

  /// Integers that were an attribute in early opsets, and became an input. None if the node has neither.
  std::optional<Shape> dims(std::string_view name, size_t input_index) const;
  Shape required_dims(std::string_view name, size_t input_index) const;
};

struct Outputs {
  Outputs(Var only) : vars{only} {}
  Outputs(Vars all) : vars(std::move(all)) {}

  /// May stop after the last that the node wants.
  Vars vars;
};

using Converter = std::function<Outputs(const NodeCall& call)>;
/// By the operator's name, with any domain and a dot before it.
using Converters = std::map<std::string, Converter, std::less<>>;

/// Null if the operator has none. `If` has none: the graph's importer handles it.
const Converter* find_converter(std::string_view op);

// One for each file in converters/.
void add_elementwise_converters(Converters& table);
void add_generator_converters(Converters& table);
void add_shape_converters(Converters& table);
void add_indexing_converters(Converters& table);
void add_scatter_converters(Converters& table);
void add_reduction_converters(Converters& table);
void add_linear_converters(Converters& table);
void add_window_converters(Converters& table);
void add_normalization_converters(Converters& table);
void add_quantization_converters(Converters& table);
/// After the standard ones, which it reuses.
void add_microsoft_quantization_converters(Converters& table);
void add_microsoft_attention_converters(Converters& table);
void add_microsoft_block_converters(Converters& table);
void add_microsoft_fused_converters(Converters& table);
void add_packing_converters(Converters& table);
void add_attention_converters(Converters& table);
void add_recurrent_converters(Converters& table);
void add_control_converters(Converters& table);
void add_sequence_converters(Converters& table);
void add_resize_converters(Converters& table);
void add_image_converters(Converters& table);
void add_signal_converters(Converters& table);
void add_loss_converters(Converters& table);
/// Last, since it reuses other converters.
void add_withdrawn_converters(Converters& table);

}  // namespace relay::compiler::onnx
