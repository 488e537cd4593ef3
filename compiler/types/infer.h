#pragma once

#include <string>
#include <utility>
#include <vector>

#include "compiler/ir/module.h"

namespace relay::compiler {

/// What the command line knows of the inputs, beyond what the text says.
struct InferOptions {
  /// Shapes for parameters of @main, by name. An axis given as Dim::any() keeps its name, if it has one.
  std::vector<std::pair<std::string, Shape>> input_shapes;
  /// Values for the named dimensions of @main's parameters.
  std::vector<std::pair<std::string, int64_t>> dims;
};

/// The typed module that a parsed one means. A function is copied for each set of types that it is used at,
/// and left out if no exported function reaches it. One whose own signature fixes all its parameters' types
/// keeps its name, and stays exported. Functions that are already typed, from an import, are kept as they
/// are.
Module infer_types(const Module& parsed, const InferOptions& options = {});

}  // namespace relay::compiler
