#pragma once

#include <functional>

#include "compiler/ir/var.h"
#include "compiler/onnx/model.h"

namespace relay::compiler::onnx {

struct GraphOptions {
  /// Names the model in locations.
  std::string source;
  /// What converters get as `NodeCall::presume`.
  std::function<bool(const Dim& condition)> presume;
  /// Whether to give a symbol to each length that comes of broadcasting. Layers then differ less, and share
  /// more kernels, but fewer operators fuse.
  bool names_broadcasts = false;
};

/// Builds the model's main graph on `inputs`, which follow the order of its inputs and are null for those
/// that have an initializer. Gives its outputs, whose ranks may be open.
Vars import_graph(Builder& b, Module& module, const Model& model, const Vars& inputs,
                  const GraphOptions& options);

}  // namespace relay::compiler::onnx
