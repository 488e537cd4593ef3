#pragma once

#include <atomic>
#include <memory>

#include "vm/kernel_host.h"

namespace relay {

/// Sets a VM's stop flag when a run has taken too long. Its thread starts with the first run that has a
/// timeout.
class Watchdog {
 public:
  explicit Watchdog(std::atomic<Stop>& stop);
  ~Watchdog();

  /// Watches one run. With 0 seconds it does nothing.
  class Scope {
   public:
    Scope(Watchdog& watchdog, double seconds);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Watchdog* watchdog_ = nullptr;
  };

 private:
  class Timer;

  /// Lets go of a timer whose thread stayed behind in a fork.
  void forget_inherited_timer();

  std::atomic<Stop>& stop_;
  std::unique_ptr<Timer> timer_;
};

}  // namespace relay
