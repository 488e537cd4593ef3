#include "compiler/tuning/tasks.h"

#include <unordered_map>

#include "compiler/passes/pack_weights.h"

namespace relay::compiler {

std::string task_key(const Kernel& kernel, std::span<const NDArray> constants,
                     const ScheduleOptions& options) {
  Fingerprint key = Fingerprint().add(describe(kernel)).add(static_cast<uint64_t>(options.weights));
  for (const NDArray& constant : constants) key.add(constant ? 1 : 0);
  return fmt::format("{:016x}", key.low);
}

std::vector<Task> list_tasks(const Module& module, const ScheduleOptions& options) {
  std::vector<Task> tasks;
  std::unordered_map<std::string, size_t> places;
  for_each_contraction(module, [&](const Binding& call, std::span<const NDArray> constants) {
    const auto& kernel = call.as<node::CallTir>()->kernel;
    const auto [place, is_new] = places.try_emplace(task_key(*kernel, constants, options), tasks.size());
    if (is_new) tasks.push_back({place->first, kernel, {constants.begin(), constants.end()}});
    ++tasks[place->second].calls;
  });
  return tasks;
}

std::string summary_of(const Task& task) {
  const Kernel& kernel = *task.kernel;
  return fmt::format("{}: {}, {} -> {}", kernel.name, to_string(kernel.buffers[0].shape),
                     to_string(kernel.buffers[1].shape), to_string(kernel.outputs()[0].shape));
}

}  // namespace relay::compiler
