#pragma once

#include <atomic>
#include <exception>
#include <optional>
#include <span>

#include "runtime/kernel_abi.h"
#include "runtime/storage.h"
#include "runtime/thread_pool.h"

namespace relay {

/// Why a run must stop.
enum class Stop : int32_t { No, Cancelled, TimedOut };

/// What a VM lends its kernels: threads, scratch memory and the flag that stops a run.
class KernelHost : public KernelContext {
 public:
  KernelHost(int thread_count, std::span<const int> cpus);

  /// Throws the error that made the last request for scratch memory fail.
  [[noreturn]] void rethrow_scratch_error();
  void release_scratch() { scratch_ = nullptr; }
  size_t scratch_capacity() const { return scratch_ ? scratch_->bytes() : 0; }
  /// The largest request for scratch memory since this was last asked.
  size_t take_scratch_peak() { return std::exchange(scratch_peak_, 0); }

  struct BadIndex {
    int32_t status;
    int64_t index;
    int64_t length;
  };
  /// An IndexReport, for kernels whose context is a KernelHost.
  static void report_index(KernelContext* context, int32_t status, int64_t index, int64_t length);
  /// What the kernel that has just failed reported first, if anything.
  std::optional<BadIndex> take_bad_index();

  std::atomic<Stop> stop = Stop::No;

 private:
  static int32_t run_tasks(KernelContext* context, KernelTask task, const void* closure, int64_t count);
  static void* provide_scratch(KernelContext* context, int64_t bytes);

  ThreadPool pool_;
  Ref<Storage> scratch_;
  size_t scratch_peak_ = 0;
  std::exception_ptr scratch_error_;
  std::atomic<bool> has_bad_index_ = false;
  BadIndex bad_index_{};
};

}  // namespace relay
