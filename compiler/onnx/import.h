#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "compiler/ir/module.h"
#include "compiler/onnx/overrides.h"
#include "runtime/storage.h"

namespace relay::compiler {

namespace onnx {
struct Description;
}

struct OnnxOptions {
  /// Shapes that replace the declared ones, by input name. `Dim::any()` leaves an axis dynamic.
  std::map<std::string, Shape> input_shapes;
  /// Values for named dimensions (`dim_param`).
  std::map<std::string, int64_t> dims;
  /// Patterns for nodes' outputs to add to the model's; see name_patterns.h.
  std::vector<std::string> outputs;
  /// Whether the host calls the model. If a Relay program does, that language's types hold: equal names are
  /// equal sizes, and an output whose rank depends on the run must have its declared rank, or else is a data
  /// type.
  bool is_exported = true;
  onnx::Overrides overrides;
  /// If not null, it gets what the model says of itself.
  onnx::Description* description = nullptr;
};

/// Adds the ONNX model in `file`, which was read from `path`, to `module`, as a typed function called `name`.
/// Its result is the model's one output, or a tuple of several. A model with sequences, optionals or loops
/// also adds the data types that they need, and any model may add a private function. Throws an Error if the
/// model is malformed or unsupported, or if the options name an input or a dimension that it lacks.
FunctionId import_onnx_file(Module& module, const std::string& name, const std::string& path,
                            Ref<Storage> file, const OnnxOptions& options = {});

/// The same for a model in memory, which need not outlive the call. Only overrides can give it external data.
FunctionId import_onnx_bytes(Module& module, const std::string& name, std::string_view bytes,
                             const OnnxOptions& options = {});

}  // namespace relay::compiler
