#pragma once

#include <map>

#include "compiler/schedule/scheduler.h"
#include "compiler/tuning/records.h"

namespace relay::compiler {

/// Gives each kernel the schedule of its tuning record, or else its default, for one target.
class RecordedScheduler {
 public:
  RecordedScheduler(Catalog catalog, ScheduleOptions options, const TuningRecords& records)
      : catalog_(std::move(catalog)), options_(std::move(options)), records_(records) {}

  /// Gives what apply_schedule does.
  std::vector<NDArray> operator()(Kernel& kernel, KnownInputs known);

  /// Sentences about the records for this CPU and target that no kernel so far has used.
  std::vector<std::string> unused_records() const;

 private:
  Catalog catalog_;
  ScheduleOptions options_;
  const TuningRecords& records_;
  /// For each record's task that was met, whether its schedule was a candidate.
  std::map<std::string, bool> applied_;
};

}  // namespace relay::compiler
