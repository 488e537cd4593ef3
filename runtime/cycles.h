#pragma once

// Frees the objects that only a cycle keeps alive. Every other object is immutable and holds only older
// ones, so each cycle passes through a reference that has been written to.

#include <atomic>
#include <cstdint>
#include <mutex>

#include "runtime/reference.h"

namespace relay {

inline bool may_lead_to_reference(const Object* object) {
  return object != nullptr && object->type_index() != TypeIndex::NDArray &&
         !object->has(Object::Mark::Acyclic);
}

/// Knows the process's references that may close a cycle. Any thread may collect at any time, even while
/// others run programs. Garbage is destroyed on the thread that finds it.
class CycleCollector {
 public:
  static CycleCollector& instance() { return *instance_; }
  /// For a second copy of the runtime in one process, before it makes a reference.
  static void use_instance(CycleCollector& shared) { instance_ = &shared; }

  void collect() noexcept;

  /// These tell of events that may leave garbage. Each pays for a little searching, and collects unless the
  /// searches so far have cost more than was paid. So small heaps are searched at every event, and the cost
  /// for large ones stays in proportion to the program's own work.
  void after_call() noexcept { pay(kVisitsPerEvent); }
  void after_growth(size_t bytes) noexcept { pay(static_cast<int64_t>(bytes / kBytesPerVisit)); }
  void after_host_release() noexcept { pay(kVisitsPerEvent); }

 private:
  friend class Reference;
  class Search;

  static constexpr int64_t kVisitsPerEvent = 32;
  static constexpr size_t kBytesPerVisit = 512;
  static constexpr int64_t kMostCredit = int64_t{1} << 20;

  void watch(Reference& cell);
  void forget(Reference& cell);
  void pay(int64_t visits) noexcept {
    if (first_.load(std::memory_order_relaxed) != nullptr) collect_if_paid_for(visits);
  }
  void collect_if_paid_for(int64_t visits) noexcept;
  void collect(std::unique_lock<std::mutex> lock) noexcept;

  static CycleCollector own_;
  static CycleCollector* instance_;
  static const int kForkHandlers;

  std::mutex mutex_;
  std::atomic<Reference*> first_ = nullptr;
  std::atomic<int64_t> credit_ = kMostCredit;  // In visits to objects that prove to be alive.
};

/// Lets go of a value that a host held, and frees the cycles that only it kept alive.
inline void release_from_host(ObjectRef value) noexcept {
  if (!may_lead_to_reference(value.get())) return;
  value = nullptr;
  CycleCollector::instance().after_host_release();
}

}  // namespace relay
