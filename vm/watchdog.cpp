#include "vm/watchdog.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "runtime/error.h"
#include "runtime/process.h"

namespace relay {

class Watchdog::Timer {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  explicit Timer(std::atomic<Stop>& stop) : thread_([this, &stop] { watch(stop); }) {}

  ~Timer() {
    {
      const std::scoped_lock lock(mutex_);
      is_finished_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }

  /// Runs in quick succession do not wake the thread: it sleeps until an earlier run's deadline.
  void set(Clock::time_point deadline) {
    const std::scoped_lock lock(mutex_);
    deadline_ = deadline;
    if (deadline < sleeps_until_) wake_.notify_one();
  }

  const OwningProcess process;

 private:
  void watch(std::atomic<Stop>& stop) {
    std::unique_lock lock(mutex_);
    while (!is_finished_) {
      if (deadline_ <= Clock::now()) {
        Stop running = Stop::No;
        stop.compare_exchange_strong(running, Stop::TimedOut);
        deadline_ = kNever;
      }
      sleeps_until_ = deadline_;
      if (sleeps_until_ == kNever) {
        wake_.wait(lock);
      } else {
        wake_.wait_until(lock, sleeps_until_);
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  Clock::time_point deadline_ = kNever;
  Clock::time_point sleeps_until_ = kNever;
  bool is_finished_ = false;
  std::thread thread_;
};

Watchdog::Watchdog(std::atomic<Stop>& stop) : stop_(stop) {}

Watchdog::~Watchdog() { forget_inherited_timer(); }

void Watchdog::forget_inherited_timer() {
  if (timer_ && !timer_->process.is_current()) std::ignore = timer_.release();
}

Watchdog::Scope::Scope(Watchdog& watchdog, double seconds) {
  if (seconds <= 0) return;
  watchdog.forget_inherited_timer();
  try {
    if (!watchdog.timer_) watchdog.timer_ = std::make_unique<Timer>(watchdog.stop_);
  } catch (const std::system_error& error) {
    fail("cannot start the thread that keeps the timeout: {}", error.what());
  }
  constexpr double kLongestWait = 1e9;  // More would overflow the clock's nanoseconds.
  const std::chrono::duration<double> allowed(std::min(seconds, kLongestWait));
  watchdog.timer_->set(Timer::Clock::now() + std::chrono::duration_cast<Timer::Clock::duration>(allowed));
  watchdog_ = &watchdog;
}

Watchdog::Scope::~Scope() {
  if (watchdog_ != nullptr) watchdog_->timer_->set(Timer::kNever);
}

}  // namespace relay
