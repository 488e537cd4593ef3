#pragma once

#include <functional>

namespace relay {

/// While this lives, the first Ctrl-C calls `cancel`, which must be safe in a signal handler. A second one
/// ends the process at once. One may exist at a time.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> cancel);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  std::function<void()> cancel_;
};

bool was_interrupted();

/// Ends the process by SIGINT if it caught one, so that a shell's loop around it stops too.
void exit_if_interrupted();

}  // namespace relay
