#pragma once

#include <functional>

#include "compiler/onnx/model.h"
#include "compiler/onnx/var.h"

namespace relay::compiler::onnx {

/// Thrown when the branches of an `If` still differ in type where no later node is left to bring them
/// together.
struct BranchesDiffer {
  Location location;
  std::string cause;
};

/// Builds the model's main graph on `inputs`, which follow the order of its inputs and are null for those
/// that have an initializer. `finish` sees the outputs and gives the results. It may be called once for each
/// branch of an `If`, and may throw an Error to rule one out. `source` names the model in locations.
Vars import_graph(Builder& b, Module& module, const Model& model, const std::string& source,
                  const Vars& inputs, const std::function<Vars(const Vars& outputs)>& finish);

}  // namespace relay::compiler::onnx
