#include "compiler/tuning/tasks.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/schedule/pack_weights.h"
#include "compiler/tuning/recorded_schedule.h"

namespace relay::compiler {

std::string task_key(const Kernel& kernel, KnownInputs known, const ScheduleOptions& options) {
  // Stored records hold keys, so what goes into one for these three must stay as it is.
  constexpr std::string_view kNumbered[] = {"float32", "bf16", "int8"};
  const auto number = static_cast<uint64_t>(std::ranges::find(kNumbered, options.weights) - kNumbered);
  Fingerprint key = Fingerprint().add(describe(kernel)).add(number);
  if (number == std::size(kNumbered)) key.add(options.weights);
  if (options.rounds_operands && !kernel.stays_float32) key.add("bf16 operands");
  if (may_round_rows(kernel, options)) key.add("int8 rows");
  for (size_t slot = 0; slot < known.size(); ++slot) {
    key.add(known[slot] ? 1 : 0);
    if (!known[slot] || known[slot].values.dtype() == kernel.buffers[slot].dtype) continue;
    key.add(to_string(known[slot].values.dtype()))
        .add(known[slot].quantization ? known[slot].quantization->bits : 0);
  }
  return fmt::format("{:016x}", key.low);
}

std::vector<Task> list_tasks(const Module& module, const ScheduleOptions& options) {
  std::vector<Task> tasks;
  std::unordered_map<std::string, size_t> places;
  for_each_contraction(module, [&](const Binding& call, KnownInputs known) {
    const auto& kernel = call.as<node::CallTir>()->kernel;
    const auto [place, is_new] = places.try_emplace(task_key(*kernel, known, options), tasks.size());
    if (is_new) tasks.push_back({place->first, kernel, {known.begin(), known.end()}});
    ++tasks[place->second].calls;
  });
  return tasks;
}

const TuningRecords::Choice* usable_record(const Task& task, const TuningRecords& records,
                                           const Catalog& catalog, const ScheduleOptions& options) {
  const TuningRecords::Choice* record = records.find(catalog.target, task.key);
  const bool applies =
      record != nullptr && recorded_schedule(record->schedule, *task.kernel,
                                             candidate_schedules(*task.kernel, task.known, catalog, options));
  return applies ? record : nullptr;
}

std::string summary_of(const Task& task) {
  const Kernel& kernel = *task.kernel;
  return fmt::format("{}: {}, {} -> {}", kernel.name, to_string(kernel.buffers[0].shape),
                     to_string(kernel.buffers[1].shape), to_string(kernel.outputs()[0].shape));
}

}  // namespace relay::compiler
