#pragma once

namespace relay {

/// Remembers the process that made it. A child of fork() has none of its parent's other threads, so it can
/// neither use nor destroy what they serve.
class OwningProcess {
 public:
  OwningProcess();

  bool is_current() const;

 private:
  int generation_;
};

}  // namespace relay
