// The three files that TVM's pipeline executor exports. Its modules have numbers, which become their names.

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "vm/pipeline/config_json.h"

namespace relay {
namespace {

/// TVM writes paths as they were on export, so a file that is not there is sought beside the one that names
/// it.
std::string locate(const ConfigNode& node) {
  const std::string path = node.file_path();
  const std::string beside = node.folder() + path.substr(path.rfind('/') + 1);
  return access(path.c_str(), F_OK) != 0 && access(beside.c_str(), F_OK) == 0 ? beside : path;
}

std::string read_index(const ConfigNode& node) { return std::to_string(node.integer(0, INT32_MAX)); }

PipelineConfig::Port read_tvm_port(const ConfigNode& node, std::string name = "") {
  return {read_index(node.at("mod_idx")), std::move(name), node.place()};
}

/// A string such as "0,1".
std::vector<int> read_cpus(const ConfigNode& node) {
  const std::string text = node.string();
  std::vector<int> cpus;
  for (size_t at = 0; (at = text.find_first_not_of(", ", at)) != std::string::npos;) {
    const auto [end, error] = std::from_chars(&text[at], text.data() + text.size(), cpus.emplace_back());
    if (error != std::errc{} || cpus.back() < 0) node.refuse("expected CPU numbers such as \"0,1\"");
    at = end - text.data();
  }
  return cpus;
}

template <typename Named>
Named& find_or_add(std::vector<Named>& list, const std::string& name) {
  const auto found = std::ranges::find(list, name, &Named::name);
  return found != list.end() ? *found : list.emplace_back(Named{.name = name});
}

void read_libraries(const ConfigNode& libraries, PipelineConfig& config) {
  for (const ConfigNode& node : libraries.items()) {
    PipelineConfig::Module module{
        .name = read_index(node.at("mod_idx")), .path = locate(node.at("lib_name")), .place = node.place()};
    if (const auto params = node.find("params_name"); params && !params->string().empty())
      module.params_path = locate(*params);
    module.options.run.seed = config.modules.size();
    config.modules.push_back(std::move(module));
  }
}

void read_module_connections(const ConfigNode& list, PipelineConfig& config) {
  std::map<int64_t, PipelineConfig::Port> outputs;
  for (const ConfigNode& node : list.items()) {
    const std::string name = read_index(node.at("mod_idx"));
    const auto module = std::ranges::find(config.modules, name, &PipelineConfig::Module::name);
    if (module == config.modules.end())
      node.refuse(fmt::format("the load configuration has no module {}", name));
    if (const auto affinity = node.find("cpu_affinity")) module->options.cpus = read_cpus(*affinity);

    for (const ConfigNode& output : node.items_of("output")) {
      const PipelineConfig::Port from{name, read_index(output.at("output_idx")), output.place()};
      for (const ConfigNode& dependency : output.items_of("dependencies")) {
        if (const auto index = dependency.find("global_output_index")) {
          if (!outputs.emplace(index->integer(0, INT32_MAX), from).second)
            index->refuse("this output is fed twice");
        } else {
          config.connections.push_back(
              {from, read_tvm_port(dependency, dependency.at("input_name").string())});
        }
      }
    }
  }
  for (const auto& [index, source] : outputs) {
    if (index != std::ssize(config.outputs))
      list.refuse(fmt::format("nothing feeds global output {}", config.outputs.size()));
    config.outputs.push_back({fmt::format("output_{}", index), source});
  }
}

}  // namespace

PipelineConfig read_tvm_pipeline_config(const ConfigNode& root) {
  const ConfigDocument libraries(locate(root.at("load_config")));
  const ConfigDocument wiring(locate(root.at("pipeline_config")));
  PipelineConfig config;
  read_libraries(libraries.root(), config);
  read_module_connections(wiring.root().at("module_connection"), config);
  for (const ConfigNode& node : wiring.root().items_of("input_connection")) {
    PipelineConfig::Input& input = find_or_add(config.inputs, node.at("global_interface_name").string());
    input.targets.push_back(read_tvm_port(node, node.at("module_interface_name").string()));
    input.place = node.place();
  }
  for (const ConfigNode& node : wiring.root().items_of("param_connection")) {
    find_or_add(config.param_groups, node.at("global_param_name").string())
        .modules.push_back(read_tvm_port(node));
  }
  return config;
}

}  // namespace relay
