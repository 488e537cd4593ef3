#pragma once

#include "compiler/onnx/import.h"
#include "compiler/onnx/model.h"

namespace relay::compiler::onnx {

/// Adds the function that runs the model, and the fallback that it calls if it needs one.
FunctionId add_model_function(Module& module, const std::string& name, const Model& model,
                              const Location& location, const OnnxOptions& options);

/// Adds a function that takes and gives nothing.
FunctionId add_empty_function(Module& module, const std::string& name, const Location& location);

}  // namespace relay::compiler::onnx
