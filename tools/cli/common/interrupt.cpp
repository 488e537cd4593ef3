#include "tools/cli/common/interrupt.h"

#include <atomic>
#include <csignal>

namespace relay {
namespace {

std::atomic<const std::function<void()>*> current_cancel = nullptr;
std::atomic<bool> interrupted = false;

void on_interrupt(int /*signal*/) {
  interrupted = true;
  if (const std::function<void()>* cancel = current_cancel) (*cancel)();
}

}  // namespace

InterruptScope::InterruptScope(std::function<void()> cancel) : cancel_(std::move(cancel)) {
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == SIG_IGN) return;  // A shell asks this of its background jobs.
  current_cancel = &cancel_;
  action.sa_handler = on_interrupt;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
}

InterruptScope::~InterruptScope() {
  if (current_cancel.exchange(nullptr) != nullptr) std::signal(SIGINT, SIG_DFL);
}

bool was_interrupted() { return interrupted; }

void exit_if_interrupted() {
  if (interrupted) std::raise(SIGINT);
}

}  // namespace relay
