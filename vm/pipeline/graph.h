#pragma once

// A pipeline's configuration, with its executables loaded and every name and type checked.

#include "vm/pipeline/config.h"
#include "vm/pipeline/transfer.h"

namespace relay {

/// An input or output of a whole pipeline. Its type, and the tags of its constructors, are `executable`'s.
struct PipelinePort {
  std::string name;
  Ref<Executable> executable;
  TypeId type = 0;
};

struct PipelineGraph {
  /// Leads a value to a module's parameter.
  struct Wire {
    size_t module = 0;
    size_t parameter = 0;
    TagMap tags;
  };

  /// Where one output of a module goes.
  struct Fanout {
    std::vector<Wire> wires;
    std::vector<size_t> pipeline_outputs;
  };

  struct Module {
    PipelineConfig::Module config;  ///< With its executable set.
    uint32_t function = 0;
    std::vector<Fanout> outputs;
    std::vector<bool> wired;        ///< For each parameter, whether a wire leads to it.
    std::vector<ObjectRef> params;  ///< For each parameter, its value from the module's file, or null.
    std::vector<size_t> upstream;
    std::vector<size_t> downstream;

    const TypeTable& types() const { return config.executable->types(); }
    const Signature& signature() const { return config.executable->function(function).signature; }
  };

  std::vector<Module> modules;
  std::vector<PipelinePort> inputs;
  std::vector<std::vector<Wire>> input_wires;  ///< For each input.
  std::vector<PipelinePort> outputs;
  std::map<std::string, std::vector<size_t>, std::less<>> param_groups;
};

/// Throws one Error with a line for each problem, led by its place in the configuration.
PipelineGraph build_pipeline_graph(const PipelineConfig& config);

/// Throws unless `value` fits that parameter of the module.
void check_parameter(const PipelineGraph::Module& module, size_t parameter, const ObjectRef& value);

}  // namespace relay
