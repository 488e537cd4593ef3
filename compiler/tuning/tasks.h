#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/ir/module.h"
#include "compiler/schedule/scheduler.h"
#include "compiler/tuning/records.h"

namespace relay::compiler {

/// A heavy kernel, before it has a schedule, and how often the program's text calls it.
struct Task {
  std::string key;
  std::shared_ptr<const Kernel> kernel;
  /// The inputs that are known at compile time, at its first call.
  std::vector<StoredWeights> known;
  int calls = 0;
};

/// Names the work, whatever the model, the operators' names and the weights' values.
std::string task_key(const Kernel& kernel, KnownInputs known, const ScheduleOptions& options);

/// The distinct contractions of a module that is fused but not yet packed, in order of first call.
std::vector<Task> list_tasks(const Module& module, const ScheduleOptions& options);

/// The record for this CPU, or null if there is none or it no longer applies.
const TuningRecords::Choice* usable_record(const Task& task, const TuningRecords& records,
                                           const Catalog& catalog, const ScheduleOptions& options);

/// The operators and the operands' shapes, on one line.
std::string summary_of(const Task& task);

}  // namespace relay::compiler
