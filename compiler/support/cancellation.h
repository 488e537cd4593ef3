#pragma once

// Lets another thread end a compile. The compiler's long loops call stop_if_cancelled().

#include <atomic>
#include <exception>

namespace relay::compiler {

/// Not an Error, which some stages catch to try another way.
class CompileCancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "the compile was cancelled"; }
};

/// While this lives, setting `flag` cancels the thread's compiles.
class CancellationScope {
 public:
  explicit CancellationScope(const std::atomic<bool>& flag);
  ~CancellationScope();
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;

 private:
  const std::atomic<bool>* outer_;
};

bool is_cancelled();

inline void stop_if_cancelled() {
  if (is_cancelled()) throw CompileCancelled();
}

}  // namespace relay::compiler
