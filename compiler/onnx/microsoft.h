#pragma once

// What the converters of the domain com.microsoft share.

#include "compiler/onnx/converter.h"

namespace relay::compiler::onnx {

inline void add_microsoft(Converters& table, const std::string& op, Converter converter) {
  table["com.microsoft." + op] = std::move(converter);
}

/// The standard operator `op` on other inputs. It gets the node's attributes, less those already read.
Vars as_standard(const NodeCall& call, std::string_view op, Vars inputs, int64_t opset = 13);

/// Where the operators `Attention` and `QAttention` have their optional inputs.
struct AttentionInputs {
  size_t mask;
  size_t past;
  std::optional<size_t> bias;
};

/// The outputs of those two, given the queries, keys and values side by side.
Vars attend_to_projection(const NodeCall& call, Var projected, const AttentionInputs& inputs);

}  // namespace relay::compiler::onnx
