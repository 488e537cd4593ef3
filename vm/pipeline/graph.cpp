#include "vm/pipeline/graph.h"

#include <algorithm>

#include "runtime/tensor_file.h"
#include "runtime/wording.h"
#include "vm/check_arguments.h"
#include "vm/outputs.h"

namespace relay {
namespace {

using Port = PipelineConfig::Port;

constexpr size_t kMaxModules = 1000;

/// A port of a module, found.
struct Endpoint {
  size_t module;
  size_t index;
  bool is_output;
  Parameter port;
};

class GraphBuilder {
 public:
  explicit GraphBuilder(const PipelineConfig& config) : config_(config) {}

  /// Each phase reports all its problems, but would only echo those of the one before.
  PipelineGraph build() && {
    if (config_.modules.empty() || config_.modules.size() > kMaxModules) {
      fail("{}: a pipeline has from 1 to {} modules, not {}", config_.place, kMaxModules,
           config_.modules.size());
    }
    if (config_.outputs.empty()) fail("{}: the pipeline has no outputs", config_.place);
    if (config_.queue_size < 1) fail("{}: a queue must hold at least one item", config_.place);
    for (const PipelineConfig::Module& module : config_.modules) attempt([&] { load(module); });
    report_problems();

    for (const PipelineConfig::Input& input : config_.inputs) add_input(input);
    for (const PipelineConfig::Connection& connection : config_.connections)
      attempt([&] { connect(connection); });
    for (const PipelineConfig::Output& output : config_.outputs) attempt([&] { add_output(output); });
    for (const PipelineConfig::ParamGroup& group : config_.param_groups) {
      for (const Port& port : group.modules)
        attempt([&] { graph_.param_groups[group.name].push_back(find_module(port)); });
    }
    attempt([&] { check_acyclic(); });
    report_problems();

    for (size_t i = 0; i < graph_.modules.size(); ++i) attempt([&] { supply_params(i); });
    report_problems();
    return std::move(graph_);
  }

 private:
  template <typename Step>
  void attempt(Step step) {
    try {
      step();
    } catch (const Error& error) {
      problems_.emplace_back(error.what());
    }
  }

  void report_problems() const {
    if (problems_.size() == 1) throw Error(problems_.front());
    if (problems_.empty()) return;
    std::string message = fmt::format("{} has {} problems", config_.place, problems_.size());
    for (const std::string& problem : problems_) message += "\n" + problem;
    throw Error(message);
  }

  void load(const PipelineConfig::Module& config) try {
    if (!module_index_.emplace(config.name, graph_.modules.size()).second)
      fail("two modules are named '{}'", config.name);
    PipelineGraph::Module module{.config = config};
    if (!config.executable) {
      Ref<Executable>& shared = loaded_[{config.path, config.mmap}];
      if (!shared) shared = config.mmap ? Executable::map(config.path) : Executable::load(config.path);
      module.config.executable = shared;
    }
    module.function = module.config.executable->find_function(config.function);
    module.outputs.resize(outputs_of(module.types(), module.signature()).size());
    module.wired.resize(module.signature().parameters.size());
    module.params.resize(module.wired.size());
    graph_.modules.push_back(std::move(module));
  } catch (const Error& error) {
    fail("{}: {}", config.place, error.what());
  }

  size_t find_module(const Port& port) const {
    if (const auto found = module_index_.find(port.module); found != module_index_.end())
      return found->second;
    fail("{}: there is no module '{}'; the modules are {}", port.place, port.module,
         comma_separated(config_.modules, &PipelineConfig::Module::name));
  }

  Endpoint find_port(const Port& port, bool is_output) const {
    const size_t index = find_module(port);
    const PipelineGraph::Module& module = graph_.modules[index];
    const std::vector<Parameter> ports =
        is_output ? outputs_of(module.types(), module.signature()) : module.signature().parameters;
    auto found = std::ranges::find(ports, port.name, &Parameter::name);
    for (size_t i = 0; found == ports.end() && i < ports.size(); ++i) {
      if (port.name == std::to_string(i) || (port.name.empty() && ports.size() == 1))
        found = ports.begin() + std::ptrdiff_t(i);
    }
    if (found == ports.end()) {
      const std::string_view kind = is_output ? "output" : "input";
      const std::string names = list_or_none(ports, &Parameter::name);
      if (port.name.empty() && !ports.empty())
        fail("{}: name one {} of module '{}': {}", port.place, kind, port.module, names);
      fail("{}: module '{}' has no {} '{}'; it has {}", port.place, port.module, kind, port.name, names);
    }
    const Endpoint end{index, static_cast<size_t>(found - ports.begin()), is_output, *found};
    if (!is_plain_data(module.types(), found->type)) {
      fail("{}: {}, but functions and references cannot pass through a pipeline", port.place, describe(end));
    }
    return end;
  }

  std::string describe(const Endpoint& end) const {
    const PipelineGraph::Module& module = graph_.modules[end.module];
    return fmt::format("{}.{} is {}", module.config.name, end.port.name,
                       to_string(module.types(), end.port.type));
  }

  PipelinePort pipeline_port(const std::string& name, const Endpoint& end) const {
    return {name, graph_.modules[end.module].config.executable, end.port.type};
  }

  /// Claims `to`, which must suit a value that suits `from`.
  PipelineGraph::Wire wire(const Endpoint& from, const Endpoint& to, const std::string& place) {
    const auto [earlier, is_first] = feeders_.emplace(std::pair(to.module, to.index), place);
    if (!is_first) {
      fail("{}: {}.{} is fed twice, here and by {}", place, graph_.modules[to.module].config.name,
           to.port.name, earlier->second);
    }
    graph_.modules[to.module].wired[to.index] = true;
    const auto typed = [this](const Endpoint& end) {
      const PipelineGraph::Module& module = graph_.modules[end.module];
      return TypeMatcher::End{module.types(), end.port.type, std::to_string(end.module),
                              fmt::format("{}{}", end.is_output ? "out" : "in", end.index),
                              std::ranges::any_of(module.signature().parameters, &Parameter::is_loose)};
    };
    try {
      return {to.module, to.index, matcher_.match(typed(from), typed(to))};
    } catch (const Error& reason) {
      fail("{}: {}, but {}{}{}", place, describe(from), describe(to), *reason.what() == '\0' ? "" : "\n  ",
           reason.what());
    }
  }

  /// The input has the type of its first target.
  void add_input(const PipelineConfig::Input& input) {
    if (input.targets.empty())
      problems_.push_back(fmt::format("{}: the input '{}' feeds nothing", input.place, input.name));
    std::optional<Endpoint> first;
    std::vector<PipelineGraph::Wire>& wires = graph_.input_wires.emplace_back();
    for (const Port& target : input.targets) {
      attempt([&] {
        const Endpoint to = find_port(target, false);
        if (!first) graph_.inputs.push_back(pipeline_port(input.name, first.emplace(to)));
        wires.push_back(wire(*first, to, target.place));
      });
    }
  }

  void connect(const PipelineConfig::Connection& connection) {
    const Endpoint from = find_port(connection.from, true);
    const Endpoint to = find_port(connection.to, false);
    if (edges_.emplace(std::pair(from.module, to.module), connection.to.place).second) {
      graph_.modules[from.module].downstream.push_back(to.module);
      graph_.modules[to.module].upstream.push_back(from.module);
    }
    graph_.modules[from.module].outputs[from.index].wires.push_back(wire(from, to, connection.to.place));
  }

  void add_output(const PipelineConfig::Output& output) {
    const Endpoint from = find_port(output.source, true);
    graph_.modules[from.module].outputs[from.index].pipeline_outputs.push_back(graph_.outputs.size());
    graph_.outputs.push_back(pipeline_port(output.name, from));
  }

  void check_acyclic() const {
    std::vector<bool> cleared(graph_.modules.size());
    std::vector<size_t> path;
    for (size_t i = 0; i < cleared.size(); ++i) check_acyclic_from(i, path, cleared);
  }

  /// Recurses at most kMaxModules deep.
  void check_acyclic_from(size_t module, std::vector<size_t>& path, std::vector<bool>& cleared) const {
    if (cleared[module]) return;
    if (const auto start = std::ranges::find(path, module); start != path.end()) {
      std::string cycle;
      for (const size_t step : std::span(start, path.end()))
        cycle += graph_.modules[step].config.name + " -> ";
      fail("{}: this closes a cycle: {}{}", edges_.at({path.back(), module}), cycle,
           graph_.modules[module].config.name);
    }
    path.push_back(module);
    for (const size_t next : graph_.modules[module].downstream) check_acyclic_from(next, path, cleared);
    path.pop_back();
    cleared[module] = true;
  }

  /// What no wire feeds comes from the module's file, or later from a parameter group.
  void supply_params(size_t index) {
    PipelineGraph::Module& module = graph_.modules[index];
    std::map<std::string, size_t> unfed;
    for (size_t i = 0; i < module.wired.size(); ++i) {
      if (!module.wired[i]) unfed.emplace(module.signature().parameters[i].name, i);
    }
    try {
      if (!unfed.empty() && !module.config.params_path.empty()) {
        const auto wanted = [&](const std::string& name) { return unfed.contains(name); };
        for (const auto& [name, tensor] : read_tensors(module.config.params_path, wanted)) {
          check_parameter(module, unfed.at(name), tensor);
          module.params[unfed.extract(name).mapped()] = tensor;
        }
      }
    } catch (const Error& error) {
      fail("{}: {}", module.config.place, error.what());
    }
    const auto has_module = [&](const auto& group) { return std::ranges::count(group.second, index) != 0; };
    if (unfed.empty() || std::ranges::any_of(graph_.param_groups, has_module)) return;
    const auto show = [&](const auto& input) { return module.config.name + "." + input.first; };
    fail("{}: nothing feeds {}", module.config.place, comma_separated(unfed, show));
  }

  const PipelineConfig& config_;
  PipelineGraph graph_;
  TypeMatcher matcher_;
  std::map<std::string, size_t> module_index_;
  std::map<std::pair<std::string, bool>, Ref<Executable>> loaded_;  // By path, and whether it is mapped.
  std::map<std::pair<size_t, size_t>, std::string> feeders_;  // The place that feeds a module's parameter.
  std::map<std::pair<size_t, size_t>, std::string> edges_;    // The first place that joins two modules.
  std::vector<std::string> problems_;
};

}  // namespace

PipelineGraph build_pipeline_graph(const PipelineConfig& config) { return GraphBuilder(config).build(); }

void check_parameter(const PipelineGraph::Module& module, size_t parameter, const ObjectRef& value) {
  const Signature alone{.parameters = {module.signature().parameters[parameter]}};
  check_arguments(module.types(), alone, fmt::format("module '{}'", module.config.name), {&value, 1});
}

}  // namespace relay
