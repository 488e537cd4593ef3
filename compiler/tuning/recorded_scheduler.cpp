#include "compiler/tuning/recorded_scheduler.h"

#include <fmt/format.h>

#include "compiler/tuning/recorded_schedule.h"
#include "compiler/tuning/tasks.h"

namespace relay::compiler {

std::vector<NDArray> RecordedScheduler::operator()(Kernel& kernel, KnownInputs known) {
  const std::vector<Schedule> candidates = candidate_schedules(kernel, known, catalog_, options_);
  const std::string task = task_key(kernel, known, options_);
  std::optional<Schedule> recorded;
  if (const auto* record = records_.find(catalog_.target, task)) {
    recorded = recorded_schedule(record->schedule, kernel, candidates);
    applied_[task] |= recorded.has_value();
  }
  return apply_schedule(kernel, recorded.value_or(candidates.front()), known, catalog_.target);
}

std::vector<std::string> RecordedScheduler::unused_records() const {
  std::vector<std::string> sentences;
  std::vector<std::string> unmet;
  const std::vector<std::string> tasks = records_.tasks_for(catalog_.target);
  for (const std::string& task : tasks) {
    const std::string& kernel = records_.find(catalog_.target, task)->summary;
    if (const auto found = applied_.find(task); found == applied_.end()) {
      unmet.push_back(kernel);
    } else if (!found->second) {
      sentences.push_back(fmt::format(
          "the tuning record for {:?} no longer applies, as its schedule is not a candidate; tune again",
          kernel));
    }
  }
  if (!unmet.empty()) {
    sentences.push_back(
        fmt::format("{} of the {} tuning records for {}, such as {:?}, name no kernel of this model",
                    unmet.size(), tasks.size(), catalog_.target.name, unmet[0]));
  }
  if (tasks.empty() && !records_.empty())
    sentences.push_back(
        fmt::format("no tuning record is for this CPU and the target {}", catalog_.target.name));
  return sentences;
}

}  // namespace relay::compiler
