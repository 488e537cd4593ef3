#include "runtime/process.h"

#include <pthread.h>

#include <atomic>

namespace relay {
namespace {

/// Changes in the child of a fork(). Reading it is far cheaper than getpid().
std::atomic<int> process_generation = 0;
[[maybe_unused]] const int kForkCounter = pthread_atfork(nullptr, nullptr, [] { ++process_generation; });

}  // namespace

OwningProcess::OwningProcess() : generation_(process_generation) {}

bool OwningProcess::is_current() const {
  return generation_ == process_generation.load(std::memory_order_relaxed);
}

}  // namespace relay
