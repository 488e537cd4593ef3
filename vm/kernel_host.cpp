#include "vm/kernel_host.h"

#include <algorithm>

#include "runtime/error.h"

namespace relay {

static_assert(std::atomic<Stop>::is_always_lock_free, "a signal handler sets the flag, and kernels read it");

KernelHost::KernelHost(int thread_count, std::span<const int> cpus)
    : KernelContext{}, pool_(thread_count, cpus) {
  parallel_for = run_tasks;
  scratch = provide_scratch;
  cancelled = reinterpret_cast<const volatile int32_t*>(&stop);
  threads = pool_.threads();
}

int32_t KernelHost::run_tasks(KernelContext* context, KernelTask task, const void* closure, int64_t count) {
  struct Launch {
    const std::atomic<Stop>& stop;
    KernelTask task;
    const void* closure;
  };
  const KernelTask unless_stopped = [](const void* data, int64_t index, int32_t worker) -> int32_t {
    const auto& launch = *static_cast<const Launch*>(data);
    if (launch.stop.load(std::memory_order_relaxed) != Stop::No) return kKernelCancelled;
    return launch.task(launch.closure, index, worker);
  };
  auto& host = *static_cast<KernelHost*>(context);
  const Launch launch{host.stop, task, closure};
  return host.pool_.parallel_for(unless_stopped, &launch, count);
}

void* KernelHost::provide_scratch(KernelContext* context, int64_t bytes) {
  auto& host = *static_cast<KernelHost*>(context);
  if (!host.scratch_ || host.scratch_->bytes() < static_cast<size_t>(bytes)) {
    host.scratch_ = nullptr;
    try {
      host.scratch_ = Storage::allocate(static_cast<size_t>(bytes));
    } catch (...) {  // Generated code cannot be unwound.
      host.scratch_error_ = std::current_exception();
      return nullptr;
    }
  }
  host.scratch_peak_ = std::max(host.scratch_peak_, static_cast<size_t>(bytes));
  return host.scratch_->data();
}

void KernelHost::report_index(KernelContext* context, int32_t status, int64_t index, int64_t length) {
  auto& host = *static_cast<KernelHost*>(context);
  if (!host.has_bad_index_.exchange(true)) host.bad_index_ = {status, index, length};
}

std::optional<KernelHost::BadIndex> KernelHost::take_bad_index() {
  return has_bad_index_.exchange(false) ? std::optional(bad_index_) : std::nullopt;
}

void KernelHost::rethrow_scratch_error() {
  if (scratch_error_) std::rethrow_exception(std::exchange(scratch_error_, nullptr));
  fail("out of memory in a kernel");
}

}  // namespace relay
