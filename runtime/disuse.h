#pragma once

#include <chrono>

namespace relay {

/// Decides when memory that calls have stopped needing goes back to the system. Faulting it in again costs
/// little next to the calls or the time that must pass first.
class Disuse {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr int kCalls = 32;
  static constexpr std::chrono::seconds kTime{1};

  void reset() { calls_ = 0; }

  /// Notes another call that did without the memory, and says whether it is time.
  bool after_call() {
    const Clock::time_point now = Clock::now();
    if (calls_++ == 0) since_ = now;
    if (calls_ < kCalls && now - since_ < kTime) return false;
    reset();
    return true;
  }

 private:
  int calls_ = 0;
  Clock::time_point since_;
};

}  // namespace relay
