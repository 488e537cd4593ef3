#pragma once

#include <functional>
#include <span>

#include "compiler/tuning/records.h"
#include "compiler/tuning/tasks.h"

namespace relay::compiler {

struct TuneOptions {
  double seconds = 0;
  /// Called after each task with a line for people. The records are then complete up to that task.
  std::function<void(const std::string& line)> progress;
  /// Polled between candidates. Tuning that stops early keeps what it has found.
  std::function<bool()> should_stop;
};

/// Times other schedules than the default for each task, the heaviest task first, and records the choice. One
/// is chosen only if it wins every round of a rematch. The target must run on this CPU.
void tune(std::span<const Task> tasks, const Catalog& catalog, const ScheduleOptions& schedule_options,
          const TuneOptions& options, TuningRecords& records);

}  // namespace relay::compiler
