#include "vm/pipeline/config.h"

#include "runtime/file.h"
#include "runtime/thread_pool.h"
#include "vm/pipeline/config_json.h"

namespace relay {
namespace {

/// "module.port", or "module" alone. Only the port's name may hold dots.
PipelineConfig::Port read_port(const ConfigNode& node) {
  const std::string text = node.string();
  const size_t dot = text.find('.');
  return {text.substr(0, dot), dot == std::string::npos ? "" : text.substr(dot + 1), node.place()};
}

/// A list of ports, or one on its own.
std::vector<PipelineConfig::Port> read_ports(const ConfigNode& node) {
  if (!node.value().is<JsonValue::List>()) return {read_port(node)};
  std::vector<PipelineConfig::Port> ports;
  for (const ConfigNode& item : node.items()) ports.push_back(read_port(item));
  if (ports.empty()) node.refuse("the list is empty");
  return ports;
}

double read_seconds(const ConfigNode& node) {
  constexpr int64_t kLongest = 1'000'000'000;
  const auto* fraction = node.value().get_if<double>();
  if (fraction == nullptr) return static_cast<double>(node.integer(0, kLongest));
  if (*fraction < 0 || *fraction > kLongest)
    node.refuse(fmt::format("expected from 0 to {} seconds", kLongest));
  return *fraction;
}

PipelineConfig::Module read_module(const ConfigNode& node, size_t position) {
  node.allow_only(
      {"name", "path", "mmap", "function", "params", "threads", "cpus", "timeout", "max_memory", "seed"});
  PipelineConfig::Module module{
      .name = node.at("name").string(), .path = node.at("path").file_path(), .place = node.place()};
  if (module.name.empty() || module.name.find('.') != std::string::npos) {
    node.at("name").refuse("a module's name must not be empty or hold a dot");
  }
  VMOptions& options = module.options;
  if (const auto value = node.find("mmap")) module.mmap = value->boolean();
  if (const auto value = node.find("function")) module.function = value->string();
  if (const auto value = node.find("params")) module.params_path = value->file_path();
  if (const auto value = node.find("threads"))
    options.threads = static_cast<int>(value->integer(0, ThreadPool::kMaxThreads));
  for (const ConfigNode& cpu : node.items_of("cpus"))
    options.cpus.push_back(static_cast<int>(cpu.integer(0, INT32_MAX)));
  if (const auto value = node.find("timeout")) options.run.timeout_seconds = read_seconds(*value);
  if (const auto value = node.find("max_memory")) options.run.max_memory = value->integer(0, INT64_MAX);
  options.run.seed = position;  // With one seed, the modules would all draw the same numbers.
  if (const auto value = node.find("seed")) options.run.seed = value->integer(0, INT64_MAX);
  return module;
}

PipelineConfig read_own_config(const ConfigNode& root) {
  root.allow_only({"modules", "inputs", "connections", "outputs", "params", "queue_size", "max_pending"});
  PipelineConfig config;
  for (const ConfigNode& node : root.at("modules").items())
    config.modules.push_back(read_module(node, config.modules.size()));
  if (const auto inputs = root.find("inputs")) {
    for (const auto& [name, node] : inputs->members())
      config.inputs.push_back({name, read_ports(node), node.place()});
  }
  for (const ConfigNode& node : root.items_of("connections")) {
    node.allow_only({"from", "to"});
    for (const PipelineConfig::Port& to : read_ports(node.at("to")))
      config.connections.push_back({read_port(node.at("from")), to});
  }
  for (const auto& [name, node] : root.at("outputs").members())
    config.outputs.push_back({name, read_port(node)});
  if (const auto groups = root.find("params")) {
    for (const auto& [name, node] : groups->members())
      config.param_groups.push_back({name, read_ports(node)});
  }
  if (const auto value = root.find("queue_size")) config.queue_size = value->integer(1, INT32_MAX);
  if (const auto value = root.find("max_pending")) config.max_pending = value->integer(0, INT32_MAX);
  return config;
}

}  // namespace

PipelineConfig read_pipeline_config(const std::string& path) {
  return parse_pipeline_config(read_file(path), path);
}

PipelineConfig parse_pipeline_config(std::string_view json, const std::string& origin) {
  const ConfigDocument document(json, origin);
  const ConfigNode root = document.root();
  PipelineConfig config = root.find("load_config") ? read_tvm_pipeline_config(root) : read_own_config(root);
  config.place = origin;
  return config;
}

}  // namespace relay
