#pragma once

// A pipeline as its configuration describes it, before any name is looked up.

#include <string>
#include <vector>

#include "vm/virtual_machine.h"

namespace relay {

/// Each `place` says where in the configuration the thing was written, such as "config.json:
/// connections[2].to".
struct PipelineConfig {
  struct Module {
    std::string name;
    std::string path;            ///< Of a .rvm file.
    bool mmap = false;           ///< Whether to use Executable::map() on it.
    Ref<Executable> executable;  ///< Used instead of `path`, if set.
    std::string function = "main";
    std::string params_path;  ///< If set, a file whose tensors feed the inputs that nothing else does.
    VMOptions options;        ///< With no threads or CPUs given, the modules share the machine's CPUs evenly.
    std::string place;
  };

  /// An input or output of a module.
  struct Port {
    std::string module;
    std::string name;  ///< Or its position, in digits. May be empty if the module has only one.
    std::string place;
  };

  struct Connection {
    Port from;
    Port to;
  };

  struct Input {
    std::string name;
    std::vector<Port> targets;
    std::string place;
  };

  struct Output {
    std::string name;
    Port source;
  };

  struct ParamGroup {
    std::string name;
    std::vector<Port> modules;  ///< The ports' names are unused.
  };

  std::vector<Module> modules;
  std::vector<Connection> connections;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<ParamGroup> param_groups;
  int64_t queue_size = 4;   ///< How many items may wait in front of a module.
  int64_t max_pending = 0;  ///< How many items may be submitted and not yet collected; 0 for no limit.
  std::string place = "the pipeline";
};

/// Reads our format or TVM's. Relative paths start from the file's folder.
PipelineConfig read_pipeline_config(const std::string& path);

/// The same from text. `origin` names it in messages, and relative paths start from the folder in it, if any.
PipelineConfig parse_pipeline_config(std::string_view json, const std::string& origin);

}  // namespace relay
