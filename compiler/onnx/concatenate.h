#pragma once

#include "compiler/onnx/converter.h"

namespace relay::compiler::onnx {

/// Joins tensors as ONNX Runtime does: a part with no length along the axis may have any other lengths. A
/// loop that makes no trip gives such parts, and so does a list that starts from `torch.empty(0)`.
Var concat_skipping_empty(const NodeCall& call, Vars parts, int64_t axis);

}  // namespace relay::compiler::onnx
