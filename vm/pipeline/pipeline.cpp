#include "vm/pipeline/pipeline.h"

#include <algorithm>
#include <tuple>

#include "runtime/ownership.h"
#include "runtime/wording.h"
#include "vm/pipeline/scheduler.h"

namespace relay {

Pipeline::Pipeline(const PipelineConfig& config)
    : graph_(build_pipeline_graph(config)),
      inputs_(graph_.inputs.size()),
      scheduler_(std::make_unique<PipelineScheduler>(graph_, config.queue_size, config.max_pending)) {
  for (const PipelineGraph::Module& module : graph_.modules) arguments_.push_back(module.params);
}

Pipeline::~Pipeline() {
  // A parent's threads cannot be joined, and its queues may have been in the middle of a change.
  if (is_inherited()) std::ignore = scheduler_.release();
}

void Pipeline::check_process() const {
  if (is_inherited()) {
    fail(
        "this pipeline was opened before a fork, and its threads stayed in the parent process\n"
        "  open another in the child");
  }
}

PipelineScheduler& Pipeline::scheduler() const {
  check_process();
  return *scheduler_;
}

ObjectRef Pipeline::get_input(std::string_view name) const {
  check_process();
  return for_host(inputs_[input_index(name)]);
}

size_t Pipeline::input_index(std::string_view name) const {
  const auto found = std::ranges::find(graph_.inputs, name, &PipelinePort::name);
  if (found != graph_.inputs.end()) return found - graph_.inputs.begin();
  fail("the pipeline has no input '{}'; it has {}", name, list_or_none(graph_.inputs, &PipelinePort::name));
}

void Pipeline::set_input(std::string_view name, ObjectRef value) {
  check_process();
  const size_t index = input_index(name);
  const std::vector<PipelineGraph::Wire>& wires = graph_.input_wires[index];
  inputs_[index] = nullptr;
  // The first check also vouches that the value is plain data, which is all that can be copied.
  check_parameter(graph_.modules[wires.front().module], wires.front().parameter, value);
  value = for_host(std::move(value));
  for (const PipelineGraph::Wire& wire : wires) {
    ObjectRef argument = retag(value, wire.tags);
    if (&wire != &wires.front()) check_parameter(graph_.modules[wire.module], wire.parameter, argument);
    arguments_[wire.module][wire.parameter] = std::move(argument);
  }
  inputs_[index] = std::move(value);
}

void Pipeline::set_params(std::string_view group, std::span<const NamedTensor> tensors) {
  check_process();
  const auto members = graph_.param_groups.find(group);
  if (members == graph_.param_groups.end()) {
    fail("the pipeline has no parameter group '{}'; it has {}", group,
         list_or_none(graph_.param_groups, [](const auto& known) { return known.first; }));
  }
  auto updated = arguments_;  // All of the tensors take effect, or none.
  bool any_taken = false;
  for (const auto& [name, tensor] : tensors) {
    NDArray copy;
    for (const size_t index : members->second) {
      const PipelineGraph::Module& module = graph_.modules[index];
      const std::vector<Parameter>& parameters = module.signature().parameters;
      const size_t parameter = std::ranges::find(parameters, name, &Parameter::name) - parameters.begin();
      if (parameter == parameters.size()) continue;
      if (module.wired[parameter])
        fail("{}.{} is connected, so parameter group '{}' cannot feed it too", module.config.name, name,
             group);
      check_parameter(module, parameter, tensor);
      if (!copy) copy = tensor.clone();
      updated[index][parameter] = copy;
      any_taken = true;
    }
  }
  if (!any_taken && !tensors.empty())
    fail("no module in parameter group '{}' has an input named as any of these tensors", group);
  arguments_ = std::move(updated);
}

int64_t Pipeline::run() {
  check_process();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i]) fail("the pipeline's input '{}' is not set", graph_.inputs[i].name);
  }
  for (size_t index = 0; index < arguments_.size(); ++index) {
    const PipelineGraph::Module& module = graph_.modules[index];
    for (size_t i = 0; i < module.wired.size(); ++i) {
      if (module.wired[i] || arguments_[index][i]) continue;
      fail("nothing feeds {}.{}: it is not connected, and no parameter group has set it", module.config.name,
           module.signature().parameters[i].name);
    }
  }
  return scheduler().submit(arguments_);
}

std::optional<PipelineResult> Pipeline::get_output() { return scheduler().collect(); }
bool Pipeline::wait_for_room(double seconds) { return scheduler().wait_for_room(seconds); }
bool Pipeline::wait_for_output(double seconds) { return scheduler().wait_for_result(seconds); }
void Pipeline::stop(double drain_seconds) { scheduler().stop(drain_seconds); }
void Pipeline::cancel() noexcept { scheduler_->cancel(); }
std::vector<StageStatistics> Pipeline::statistics() const { return scheduler().statistics(); }

}  // namespace relay
