#pragma once

#include <functional>
#include <string>

#include "compiler/ir/module.h"

namespace relay::compiler {

struct ParseOptions {
  /// Serves `import "model.onnx" as @name`: adds typed functions to the module, and returns the model's own,
  /// which has that name. The path is already joined to the folder of the text's file. The module holds no
  /// function of the text yet. If this is empty, an import is an error.
  std::function<FunctionId(Module& module, const std::string& path, const std::string& name)> import_model;
};

/// Reads Relay text into a parsed module, with those parts of the prelude that it uses. `path` names the text
/// in errors.
Module parse_module(std::string text, const std::string& path, const ParseOptions& options = {});

}  // namespace relay::compiler
