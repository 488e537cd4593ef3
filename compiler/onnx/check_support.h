#pragma once

#include "compiler/onnx/model.h"

namespace relay::compiler::onnx {

/// Throws an Error if the model's opset is too new, or that names every operator it uses and we lack.
void check_support(const Model& model);

}  // namespace relay::compiler::onnx
