#pragma once

#include <cstdint>
#include <unordered_map>

#include "vm/profile.h"
#include "vm/program.h"

namespace relay {

/// Divides a run's time among its instructions. It reads the clock only where the kind of work changes.
class Profiler {
 public:
  Profiler(const Program& program, bool trace);

  void start_run();
  /// Called before each instruction. `sizes` are those that the last kernel was given.
  void step(const uint32_t* pc, const int64_t* sizes);
  void end_run(const int64_t* sizes);

  Profile& profile() { return profile_; }

 private:
  /// Adds the time since the last switch to the current total, and makes `next` the current one.
  void switch_to(int64_t* next, const int64_t* sizes);

  const Program& program_;
  bool trace_;
  Profile profile_;
  int64_t origin_;
  int64_t last_switch_ = 0;
  int64_t* total_ = nullptr;
  const uint32_t* call_ = nullptr;  // The instruction of the kernel in progress, if any.
  std::unordered_map<const uint32_t*, uint32_t> site_numbers_;
};

}  // namespace relay
