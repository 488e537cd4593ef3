#pragma once

#include <functional>
#include <string>

#include "compiler/ir/module.h"

namespace relay::compiler {

struct ParseOptions {
  /// Serves `import "model.onnx" as @name with state "a=b"`: adds typed functions to the module, and returns
  /// those that the text may call, which have their names. The path is already joined to the folder of the
  /// text's file. The module holds no function of the text yet. If this is empty, an import is an error.
  std::function<std::vector<FunctionId>(Module& module, const std::string& path, const std::string& name,
                                        const std::vector<std::string>& state)>
      import_model;
};

/// Reads Relay text into a parsed module, with those parts of the prelude that it uses. `path` names the text
/// in errors.
Module parse_module(std::string text, const std::string& path, const ParseOptions& options = {});

}  // namespace relay::compiler
