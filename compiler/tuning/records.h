#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>

#include "compiler/kernels/schedule.h"

namespace relay::compiler {

/// The schedules that tuning chose. One file can hold those of many models and CPUs.
class TuningRecords {
 public:
  struct Key {
    std::string cpu;
    std::string target;
    std::string task;

    auto operator<=>(const Key&) const = default;
  };

  struct Choice {
    std::string schedule;
    /// For people: the kernel, and how many times faster than the default it ran.
    std::string summary;
    double speedup = 1;
  };

  /// Adds the records of a file. Throws an Error that names the place if it is malformed or of a newer
  /// version.
  void read(const std::string& path);
  void write(const std::string& path) const;

  void set(Key key, Choice choice) { choices_.insert_or_assign(std::move(key), std::move(choice)); }
  /// The choice for this CPU, or null.
  const Choice* find(const Target& target, const std::string& task) const;

 private:
  std::map<Key, Choice> choices_;
};

/// The maker and the model of this machine's CPU.
const std::string& host_cpu();

/// As schedule_kernel, but by the record for this kernel and CPU, if it names one of the kernel's candidates.
void schedule_by_records(Kernel& kernel, std::span<NDArray> constants, const Target& target,
                         const ScheduleOptions& options, const TuningRecords& records);

}  // namespace relay::compiler
