#include "compiler/onnx/unread_parts.h"

#include <algorithm>

#include "runtime/wording.h"

namespace relay::compiler::onnx {
namespace {

struct SpareAttribute {
  std::string_view op;
  std::string_view name;
};

/// The attributes that cannot change the result whenever their converter leaves them unread.
constexpr SpareAttribute kSpareAttributes[] = {
    // These concern only 8-bit floats, which are refused.
    {"Cast", "round_mode"},
    {"Cast", "saturate"},
    {"CastLike", "round_mode"},
    {"CastLike", "saturate"},
    {"QuantizeLinear", "saturate"},
    // These say what the operands' types and shapes, or the node's outputs, say too.
    {"Attention", "kv_num_heads"},
    {"Attention", "q_num_heads"},
    {"GRU", "output_sequence"},
    {"Gemm", "broadcast"},
    {"LSTM", "output_sequence"},
    {"Optional", "type"},
    {"RNN", "output_sequence"},
    {"RotaryEmbedding", "num_heads"},
    {"SequenceEmpty", "dtype"},
    // These only allow a quicker method.
    {"LinearAttention", "chunk_size"},
    {"TopK", "sorted"},
    // These concern training.
    {"BatchNormalization", "is_test"},
    {"BatchNormalization", "momentum"},
    {"Dropout", "is_test"},
    {"Dropout", "ratio"},
    {"Dropout", "seed"},
    // These are read whenever the node has the input, output, length or element type that they describe.
    {"Attention", "qk_matmul_output_mode"},
    {"DequantizeLinear", "axis"},
    {"DequantizeLinear", "block_size"},
    {"MaxPool", "storage_order"},
    {"Pad", "mode"},
    {"Pad", "value"},
    {"QuantizeLinear", "axis"},
    {"QuantizeLinear", "block_size"},
    {"Range", "stash_type"},
    {"Reshape", "allowzero"},
    {"Resize", "keep_aspect_ratio_policy"},
    {"SplitToSequence", "keepdims"}};

struct SpareInput {
  std::string_view op;
  size_t index;
};

/// The same for inputs.
constexpr SpareInput kSpareInputs[] = {{"Dropout", 1},  // The ratio, outside training.
                                       {"Pad", 2},      // The value, if nothing is padded.
                                       {"Resize", 1}};  // The region, unless the node crops.

bool is_spare(std::string_view op, std::string_view attribute) {
  // The first opsets let many operators say which inputs they may overwrite.
  if (is_annotation(attribute) || attribute == "consumed_inputs") return true;
  return std::ranges::any_of(kSpareAttributes,
                             [&](const auto& spare) { return spare.op == op && spare.name == attribute; });
}

bool is_spare(std::string_view op, size_t input) {
  return std::ranges::any_of(kSpareInputs,
                             [&](const auto& spare) { return spare.op == op && spare.index == input; });
}

void refuse_unread(const NodeCall& call, const PartsRead& read) {
  const std::string& op = call.node.op();
  std::vector<std::string> unread;
  for (const auto& [name, value] : call.attributes) {
    if (!read.attributes.contains(name) && !is_spare(op, name))
      unread.push_back(fmt::format("the attribute '{}'", name));
  }
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    if (call.inputs[index] && !read.inputs.contains(index) && !is_spare(op, index))
      unread.push_back(fmt::format("input {}", index));
  }
  if (!unread.empty())
    fail("{} of opset {} is not supported with {}", op, call.opset, comma_separated(unread));
}

}  // namespace

Converter refusing_unread_parts(Converter converter) {
  return [converter = std::move(converter)](NodeCall call) {
    PartsRead read;
    call.read = &read;
    Outputs outputs = converter(call);
    refuse_unread(call, read);
    return outputs;
  };
}

}  // namespace relay::compiler::onnx
