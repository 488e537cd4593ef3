#pragma once

#include "compiler/onnx/converter.h"

namespace relay::compiler::onnx {

/// Wraps a converter so that it refuses, by name, any attribute or input of a node that it did not read. A
/// newer opset's attribute thus cannot be ignored by accident.
Converter refusing_unread_parts(Converter converter);

/// ONNX leaves attributes with such names to tools, and gives them no meaning.
inline bool is_annotation(std::string_view attribute) { return attribute.starts_with("__"); }

}  // namespace relay::compiler::onnx
