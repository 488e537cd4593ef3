#pragma once

#include "compiler/onnx/converter.h"

namespace relay::compiler::onnx {

/// ONNX's Reshape, in which a length of 0 copies the input's and one of -1 is inferred, even where only the
/// run knows the lengths.
Var reshape_node(const NodeCall& call);

}  // namespace relay::compiler::onnx
