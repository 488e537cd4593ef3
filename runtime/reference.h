#pragma once

#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime/object.h"

namespace relay {

/// Relay's mutable cell. One thread uses it at a time, but any thread may be looking for cycles meanwhile.
class Reference final : public Object {
 public:
  static constexpr TypeIndex kType = TypeIndex::Reference;

  /// A cell of the host's. A run makes its own with CallOwnership::make_reference().
  explicit Reference(ObjectRef value) : Reference(std::move(value), InRun{}) { set(Mark::Kept); }
  ~Reference() override;

  ObjectRef read() const {
    const std::lock_guard locked(lock_);
    return value_;
  }
  /// Returns what the cell held. `value` must be complete: its parts may be read at once, on any thread.
  ObjectRef write(ObjectRef value);

 private:
  friend class CallOwnership;
  friend class CycleCollector;

  struct InRun {};

  /// Only a search for cycles holds it for more than a few instructions.
  class Lock {
   public:
    bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
    void lock() {
      while (!try_lock()) std::this_thread::yield();
    }
    void unlock() { held_.store(false, std::memory_order_release); }

   private:
    std::atomic<bool> held_ = false;
  };

  Reference(ObjectRef value, InRun /*tag*/) : Object(kType), value_(std::move(value)) {}

  mutable Lock lock_;
  bool awaits_ownership_ = false;  // Whether a CallOwnership lists it.
  bool watched_ = false;           // Whether the CycleCollector lists it, through these links.
  Reference* previous_ = nullptr;
  Reference* next_ = nullptr;
  ObjectRef value_;
};

}  // namespace relay
