#include "compiler/onnx/import.h"

#include <algorithm>

#include "compiler/onnx/check_support.h"
#include "compiler/onnx/external_data.h"
#include "compiler/onnx/inputs.h"
#include "compiler/onnx/model_function.h"
#include "compiler/support/name_patterns.h"
#include "runtime/file.h"

namespace relay::compiler {
namespace onnx {
namespace {

void add_outputs(Graph& graph, std::span<const std::string> patterns) {
  if (patterns.empty()) return;
  std::vector<std::string> names;
  for (const GraphNode& node : graph.nodes) {
    std::ranges::copy_if(node.outputs, std::back_inserter(names),
                         [](const std::string& name) { return !name.empty(); });
  }
  for (const std::string& name : choose_names(patterns, names)) {
    // Only an output lasts beyond the last node.
    if (std::exchange(graph.last_use[name], graph.nodes.size()) != graph.nodes.size())
      graph.outputs.push_back({name});
  }
}

FunctionId add_model(Module& module, const std::string& name, const std::string& source,
                     const std::function<Model()>& read, const OnnxOptions& options) {
  // The executable keeps its nodes' locations, and must not depend on the model's folder.
  const Location location{std::make_shared<Source>(source.substr(source.rfind('/') + 1))};
  return at_place({std::make_shared<Source>(source)}, [&] {
    if (module.find_function(name)) fail("there is already a function @{}", name);
    Model model = read();
    if (options.description != nullptr) *options.description = std::move(model.description);
    add_outputs(model.graph, options.outputs);
    check_support(model);
    if (model.graph.outputs.empty()) fail("the graph has no outputs");
    if (options.overrides.waits_for_ranks && options.description != nullptr) {
      options.description->unranked = unranked_inputs(model.graph, options);
      if (!options.description->unranked.empty()) return add_empty_function(module, name, location);
    }
    return add_model_function(module, name, model, location, options);
  });
}

}  // namespace
}  // namespace onnx

FunctionId import_onnx_file(Module& module, const std::string& name, const std::string& path,
                            Ref<Storage> file, const OnnxOptions& options) {
  refuse_mistaken_file(path, as_text(*file));
  const auto read = [&] {
    const Ref<Storage> freed_once_read = std::move(file);
    onnx::ExternalData external_data(path, options.overrides);
    return onnx::read_model(as_text(*freed_once_read), external_data, options.overrides);
  };
  return onnx::add_model(module, name, path, read, options);
}

FunctionId import_onnx_bytes(Module& module, const std::string& name, std::string_view bytes,
                             const OnnxOptions& options) {
  const auto read = [&] {
    onnx::ExternalData external_data(std::nullopt, options.overrides);
    return onnx::read_model(bytes, external_data, options.overrides);
  };
  return onnx::add_model(module, name, "ONNX model", read, options);
}

}  // namespace relay::compiler
