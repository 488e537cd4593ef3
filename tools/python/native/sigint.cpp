#include "tools/python/native/sigint.h"

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <atomic>
#include <csignal>
#include <optional>
#include <thread>

#include "tools/python/native/gil.h"

namespace relay::python {
namespace {

unsigned long main_thread = 0;
struct sigaction previous;
std::atomic<const std::function<void()>*> canceller = nullptr;
std::atomic<int> handlers_running = 0;

void on_sigint(int number, siginfo_t* info, void* context) {
  if (previous.sa_handler == SIG_IGN) return;
  if (previous.sa_handler == SIG_DFL) {
    sigaction(number, &previous, nullptr);
    raise(number);
    return;
  }
  // Python must have noted the signal by the time that the work ends.
  (previous.sa_flags & SA_SIGINFO) != 0 ? previous.sa_sigaction(number, info, context)
                                        : previous.sa_handler(number);
  ++handlers_running;
  if (const auto* cancel = canceller.load()) (*cancel)();
  --handlers_running;
}

/// Stands in front of Python's handler, which only sets a flag that nothing reads during a run.
class SigintScope {
 public:
  explicit SigintScope(const std::function<void()>& cancel) {
    canceller = &cancel;
    struct sigaction ours = {};
    ours.sa_sigaction = on_sigint;
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGINT, &ours, &previous);
  }
  ~SigintScope() {
    sigaction(SIGINT, &previous, nullptr);
    canceller = nullptr;
    while (handlers_running != 0) std::this_thread::yield();  // One may be running on another thread.
  }
  SigintScope(const SigintScope&) = delete;
  SigintScope& operator=(const SigintScope&) = delete;
};

void after_fork() {
  main_thread = PyThread_get_thread_ident();
  handlers_running = 0;
  if (canceller.exchange(nullptr) != nullptr) sigaction(SIGINT, &previous, nullptr);
}

}  // namespace

void set_main_thread(unsigned long identity) {
  main_thread = identity;
  sigaction(SIGINT, nullptr, &previous);  // A signal may arrive before the first scope has stored it.
  pthread_atfork(nullptr, nullptr, after_fork);
}

void run_interruptibly(const std::function<void()>& work, const std::function<void()>& cancel) {
  try {
    std::optional<SigintScope> scope;
    if (PyThread_get_thread_ident() == main_thread && canceller == nullptr) scope.emplace(cancel);
    const WithoutGil released;
    work();
  } catch (const std::exception&) {
    if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
    throw;
  }
}

}  // namespace relay::python
