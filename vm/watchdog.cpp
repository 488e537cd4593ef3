#include "vm/watchdog.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include "runtime/error.h"

namespace relay {

Watchdog::Watchdog(std::atomic<Stop>& stop, double seconds) {
  constexpr double kLongestWait = 1e9;  // More would overflow the clock's nanoseconds.
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::duration<double>(std::min(seconds, kLongestWait));
  try {
    thread_ = std::thread([this, &stop, deadline] {
      std::unique_lock lock(mutex_);
      if (wake_.wait_until(lock, deadline, [this] { return finished_; })) return;
      Stop running = Stop::No;
      stop.compare_exchange_strong(running, Stop::TimedOut);
    });
  } catch (const std::system_error& error) {
    fail("cannot start the thread that keeps the timeout: {}", error.what());
  }
}

Watchdog::~Watchdog() {
  {
    const std::scoped_lock lock(mutex_);
    finished_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

}  // namespace relay
