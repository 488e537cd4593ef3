#pragma once

#include <compare>
#include <map>
#include <string>
#include <vector>

#include "compiler/schedule/target.h"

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
  /// The tasks that have a choice for this CPU.
  std::vector<std::string> tasks_for(const Target& target) const;
  bool empty() const { return choices_.empty(); }

 private:
  std::map<Key, Choice> choices_;
};

/// The maker and the model of this machine's CPU.
const std::string& host_cpu();

}  // namespace relay::compiler
