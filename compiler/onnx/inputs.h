#pragma once

#include "compiler/ir/var.h"
#include "compiler/onnx/import.h"
#include "compiler/onnx/model.h"

namespace relay::compiler::onnx {

/// Adds a parameter for each of the graph's inputs, under the user's options. Gives null for those that have
/// an initializer. If the model is exported, every named axis has a symbol of its own.
Vars declare_inputs(Builder& b, Module& module, const Graph& graph, const OnnxOptions& options);

/// The inputs whose rank neither the model nor the options give.
std::vector<std::string> unranked_inputs(const Graph& graph, const OnnxOptions& options);

/// The inputs, with one symbol for all the axes of each name. Adds to `conditions` that they are equal.
Vars with_equal_names(Vars inputs, std::vector<Dim>& conditions);

}  // namespace relay::compiler::onnx
