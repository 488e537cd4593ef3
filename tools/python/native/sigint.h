#pragma once

#include <functional>

namespace relay::python {

/// Learns which thread is Python's main one, the only one that Ctrl-C interrupts.
void set_main_thread(unsigned long identity);

/// Does `work` without the GIL. Meanwhile Ctrl-C calls `cancel`, from a signal handler; what Python's own
/// handler then raises is thrown in place of the work's failure.
void run_interruptibly(const std::function<void()>& work, const std::function<void()>& cancel);

}  // namespace relay::python
