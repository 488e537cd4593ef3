#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/kernel_abi.h"

namespace relay {

/// The threads behind KernelContext::parallel_for. Workers start at the first launch that needs them, spin
/// briefly between launches and then sleep. A child of fork() starts its own.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  /// `threads` counts the caller. 0 means one for each of `cpus`, or else default_thread_count(). If `cpus`
  /// is given, workers run only there; the caller is left where it is.
  explicit ThreadPool(int threads = 0, std::span<const int> cpus = {});
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int threads() const { return threads_; }

  /// See KernelContext::parallel_for. The caller is worker 0. Tasks must not throw. After one fails, those
  /// that have not started are skipped. A caller that finds the pool busy runs all its tasks itself.
  int32_t parallel_for(KernelTask task, const void* closure, int64_t count) noexcept;

 private:
  class Crew;

  /// This process's workers, or null if they cannot be started.
  Crew* crew() noexcept;

  int threads_;
  std::vector<int> cpus_;
  std::atomic<bool> busy_ = false;
  std::unique_ptr<Crew> crew_;
};

/// The CPUs that this thread may run on, or the container's CPU quota if that is less.
int default_thread_count();

/// Confines the calling thread to `cpus`. Throws Error if the process may use none of them.
void pin_current_thread(std::span<const int> cpus);

}  // namespace relay
