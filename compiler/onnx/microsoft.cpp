#include "compiler/onnx/microsoft.h"

namespace relay::compiler::onnx {

Vars as_standard(const NodeCall& call, std::string_view op, Vars inputs, int64_t opset) {
  NodeCall plain = call;
  plain.opset = opset;
  plain.inputs = std::move(inputs);
  for (const auto& [name, value] : call.attributes) {
    if (!call.read->attributes.insert(name).second) plain.attributes.erase(name);
  }
  return (*find_converter(op))(plain).vars;
}

}  // namespace relay::compiler::onnx
