#pragma once

// From a model, in either format, to a typed module.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/module.h"
#include "compiler/onnx/import.h"
#include "compiler/passes/bind_parameters.h"
#include "compiler/text/print.h"

namespace relay::compiler {

struct LoadOptions {
  /// Shapes for inputs of the main function. Dim::any() leaves an axis as it is declared.
  std::map<std::string, Shape> input_shapes;
  std::map<std::string, int64_t> dims;
  /// Patterns for values to add to the outputs; see name_patterns.h.
  std::vector<std::string> outputs;
  /// For an ONNX model; see OnnxOptions.
  onnx::Overrides overrides;
  onnx::Description* description = nullptr;
};

/// Reads ONNX if the file's name or first byte says so, and otherwise Relay text. The model's function is
/// @main.
Module load_file(const std::string& path, const LoadOptions& options = {});
/// `name` stands for the text in errors, and its folder is where imports are found.
Module load_relay_text(std::string text, const std::string& name, const LoadOptions& options = {});
Module load_onnx_bytes(std::string_view bytes, const LoadOptions& options = {});

/// The model as Relay text, before any change: text as it was parsed, ONNX as it was imported.
std::string print_source(const std::string& path, const ListedWeights& weights = {});

/// Makes constants of the parameters of @main that `tensors` name. Returns the names that fit none; it is an
/// error if all do.
std::vector<std::string> bind_to_main(Module& module, const NamedTensors& tensors);

/// Adds the functions that start and control streams of @main; see passes/streams.h. `cache` is "float32" or
/// "float16". With no `state`, it adds nothing.
void add_stream_to_main(Module& module, const std::vector<std::string>& state, const std::string& cache);

/// Reads "x:[1,3,224,224] ids:[1,?]" into `shapes`.
void parse_input_shapes(std::string_view text, std::map<std::string, Shape>& shapes);

}  // namespace relay::compiler
