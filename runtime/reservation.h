#pragma once

#include <cstddef>
#include <memory>
#include <mutex>

#include "runtime/memory.h"

namespace relay {

/// A range of addresses that takes memory only as it is written, from its start.
class Reservation {
 public:
  /// Null if the system has no such range, or would count all of it against a limit.
  static std::unique_ptr<Reservation> make(size_t bytes);
  ~Reservation();
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  std::byte* data() const { return data_; }
  /// Call it before writing the first `bytes`. Throws Error if the memory budget has no room for them.
  void use(size_t bytes);

 private:
  Reservation() = default;

  std::byte* data_ = nullptr;
  size_t bytes_ = 0;
  std::mutex mutex_;
  MemoryCharge charge_;
};

}  // namespace relay
