#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "vm/kernel_host.h"

namespace relay {

/// Sets a run's stop flag after a time, unless it is destroyed first. Its thread lasts for one run only, so
/// an idle VM has none to lose in a fork.
class Watchdog {
 public:
  Watchdog(std::atomic<Stop>& stop, double seconds);
  ~Watchdog();

 private:
  std::mutex mutex_;
  std::condition_variable wake_;
  bool finished_ = false;
  std::thread thread_;
};

}  // namespace relay
