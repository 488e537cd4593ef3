#include "runtime/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <optional>
#include <thread>
#include <tuple>

#include "runtime/error.h"
#include "runtime/float_mode.h"
#include "runtime/process.h"

namespace relay {
namespace {

using namespace std::chrono_literals;

/// Long enough to bridge the serial work between two kernels.
constexpr auto kSpinTime = 1ms;
/// Past this, a spinning thread offers its CPU, in case the thread it waits for needs it.
constexpr auto kYieldAfter = 20us;
constexpr int64_t kMaxTasksPerLaunch = INT32_MAX;

void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// Spins until `ready()`, or returns false after kSpinTime.
template <typename Ready>
bool spin_until(Ready ready) {
  std::optional<std::chrono::steady_clock::time_point> start;
  while (true) {
    for (int i = 0; i < 128; ++i) {
      if (ready()) return true;
      relax_cpu();
    }
    const auto now = std::chrono::steady_clock::now();
    if (!start) start = now;
    if (now - *start > kSpinTime) return false;
    if (now - *start > kYieldAfter) std::this_thread::yield();
  }
}

/// Where one thread sleeps until another makes a condition true. Both must use sequentially consistent
/// operations for the condition, so that either the sleeper sees it or the waker sees the sleeper.
class Bed {
 public:
  template <typename Ready>
  void wait(Ready ready) {
    while (!spin_until(ready)) {
      occupied_ = 1;
      if (!ready()) syscall(SYS_futex, &occupied_, FUTEX_WAIT_PRIVATE, 1, nullptr, nullptr, 0);
      occupied_ = 0;
    }
  }

  void wake() {
    if (occupied_ != 0 && occupied_.exchange(0) != 0) {
      syscall(SYS_futex, &occupied_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
    }
  }

 private:
  std::atomic<uint32_t> occupied_ = 0;
};

struct Job {
  KernelTask task;
  const void* closure;
  int64_t first;
};

/// One thread's contiguous run of tasks. It holds all that the thread needs, so a launch costs it one cache
/// miss.
struct alignas(128) Share {
  struct Range {
    uint32_t begin;
    uint32_t end;
  };

  std::atomic<Range> range = Range{0, 0};
  Job job{};  // May be read only after claiming a task, which keeps the launch from ending.
  Bed bed;

  bool has_tasks() const {
    const Range now = range;
    return now.begin < now.end;
  }

  /// The owner takes from the front and others from the back, so each keeps to neighbouring data.
  std::optional<uint32_t> claim(bool owner) {
    Range now = range.load(std::memory_order_relaxed);
    while (now.begin < now.end) {
      const Range rest = owner ? Range{now.begin + 1, now.end} : Range{now.begin, now.end - 1};
      if (range.compare_exchange_weak(now, rest)) return owner ? now.begin : rest.end;
    }
    return std::nullopt;
  }
};

int32_t run_serially(KernelTask task, const void* closure, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if (const int32_t status = task(closure, i, 0); status != kKernelOk) return status;
  }
  return kKernelOk;
}

}  // namespace

/// A launch waits for its tasks, never for a worker: what a late worker has not claimed, the others take.
class ThreadPool::Crew {
 public:
  Crew(int threads, const std::vector<int>& cpus) : shares_(threads) {
    workers_.reserve(threads);
    // Workers inherit the mask, which leaves the host's signals to the host's threads.
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    for (int worker = 1; worker < threads && start(worker, cpus);) ++worker;
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  ~Crew() {
    stopping_ = true;
    for (Share& share : shares_) share.bed.wake();
    for (std::thread& worker : workers_) worker.join();
  }

  bool inherited() const { return !process_.is_current(); }

  int32_t launch(const Job& job, int64_t count) {
    const int64_t used = std::min(count, std::ssize(shares_));
    unfinished_.store(count, std::memory_order_relaxed);
    for (int64_t i = used - 1; i >= 0; --i) {
      Share& share = shares_[i];
      share.job = job;
      share.range = {static_cast<uint32_t>(count * i / used), static_cast<uint32_t>(count * (i + 1) / used)};
      share.bed.wake();
    }
    drain(0);
    caller_bed_.wait([this] { return unfinished_ == 0; });
    return status_.load(std::memory_order_relaxed) == kKernelOk ? kKernelOk : status_.exchange(kKernelOk);
  }

 private:
  /// False if the system allows no more threads; the others then take this one's share.
  bool start(int worker, const std::vector<int>& cpus) {
    try {
      workers_.emplace_back([this, worker, cpus] { serve(worker, cpus); });
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  void serve(int worker, const std::vector<int>& cpus) {
    pthread_setname_np(pthread_self(), "relay-worker");
    const StandardFloatMode float_mode;  // A new thread has its creator's.
    try {
      if (!cpus.empty()) pin_current_thread(cpus);
    } catch (const Error&) {
      return;  // The CPUs were taken from the process after the pool checked them.
    }
    Share& share = shares_[worker];
    while (!stopping_) {
      share.bed.wait([&] { return share.has_tasks() || stopping_; });
      drain(worker);
    }
  }

  /// Runs the worker's own tasks, then whatever is left of the others'.
  void drain(int worker) {
    int64_t finished = 0;
    size_t index = worker;
    for (size_t step = 0; step < shares_.size(); ++step) {
      Share& share = shares_[index];
      while (const std::optional<uint32_t> task = share.claim(step == 0)) {
        ++finished;
        if (status_.load(std::memory_order_relaxed) != kKernelOk) continue;
        const int32_t status = share.job.task(share.job.closure, share.job.first + *task, worker);
        if (status != kKernelOk) status_.store(status, std::memory_order_relaxed);
      }
      if (++index == shares_.size()) index = 0;
    }
    if (finished != 0 && unfinished_.fetch_sub(finished) == finished) caller_bed_.wake();
  }

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  OwningProcess process_;
  std::atomic<int32_t> status_ = kKernelOk;
  std::atomic<bool> stopping_ = false;
  alignas(128) std::atomic<int64_t> unfinished_ = 0;
  Bed caller_bed_;
};

ThreadPool::ThreadPool(int threads, std::span<const int> cpus)
    : threads_(threads), cpus_(cpus.begin(), cpus.end()) {
  if (threads == 0) threads_ = cpus.empty() ? default_thread_count() : static_cast<int>(cpus.size());
  if (threads_ < 1 || threads_ > kMaxThreads) {
    fail("the number of threads must be from 1 to {}, not {}", kMaxThreads, threads_);
  }
  if (cpus.empty()) return;
  // Only the system knows which CPUs are allowed, so try them on a thread that nobody needs.
  std::exception_ptr refusal;
  std::thread([&] {
    try {
      for (const int& cpu : cpus) pin_current_thread({&cpu, 1});
    } catch (const Error&) {
      refusal = std::current_exception();
    }
  }).join();
  if (refusal) std::rethrow_exception(refusal);
}

ThreadPool::~ThreadPool() {
  if (crew_ && crew_->inherited()) std::ignore = crew_.release();
}

ThreadPool::Crew* ThreadPool::crew() noexcept {
  // A parent's threads can be neither joined nor destroyed.
  if (crew_ && crew_->inherited()) std::ignore = crew_.release();
  try {
    if (!crew_) crew_ = std::make_unique<Crew>(threads_, cpus_);
    return crew_.get();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

int32_t ThreadPool::parallel_for(KernelTask task, const void* closure, int64_t count) noexcept {
  if (count <= 1 || threads_ == 1 || busy_.exchange(true, std::memory_order_acquire)) {
    return run_serially(task, closure, count);
  }
  int32_t status = kKernelOk;
  if (Crew* workers = crew()) {
    for (int64_t first = 0; first < count && status == kKernelOk; first += kMaxTasksPerLaunch) {
      status = workers->launch({task, closure, first}, std::min(count - first, kMaxTasksPerLaunch));
    }
  } else {
    status = run_serially(task, closure, count);
  }
  busy_.store(false, std::memory_order_release);
  return status;
}

}  // namespace relay
