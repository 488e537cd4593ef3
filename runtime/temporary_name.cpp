#include "runtime/temporary_name.h"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <mutex>

namespace relay {
namespace {

/// The handler reads the list without the lock, so each change to it is one atomic store.
constinit std::mutex names_mutex;
std::atomic<TemporaryName*> first_name = nullptr;
std::atomic<bool> process_is_ending = false;

// The names that a child of fork() inherits belong to threads that it does not have.
[[maybe_unused]] const int kNameForkHandlers =
    pthread_atfork([] { names_mutex.lock(); }, [] { names_mutex.unlock(); },
                   [] {
                     first_name = nullptr;
                     names_mutex.unlock();
                   });

void replace_handlers(void (*from)(int), void (*to)(int)) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == from) std::signal(signal, to);
  }
}

}  // namespace

TemporaryName::TemporaryName(std::string path) : path_(std::move(path)) {
  const std::lock_guard lock(names_mutex);
  next_ = first_name.load();
  first_name = this;
  replace_handlers(SIG_DFL, remove_all_and_end);
}

TemporaryName::~TemporaryName() {
  if (owned_) unlink(path());
  const std::lock_guard lock(names_mutex);
  std::atomic<TemporaryName*>* link = &first_name;
  while (*link != nullptr && *link != this) link = &link->load()->next_;
  if (*link == this) *link = next_.load();
  if (first_name == nullptr) replace_handlers(remove_all_and_end, SIG_DFL);
  while (process_is_ending) pause();  // The handler may be reading this name on another thread.
}

void TemporaryName::remove_all_and_end(int signal) {
  process_is_ending = true;
  for (const TemporaryName* name = first_name; name != nullptr; name = name->next_) {
    if (name->owned_) unlink(name->path());
  }
  std::signal(signal, SIG_DFL);
  sigset_t just_this;
  sigemptyset(&just_this);
  sigaddset(&just_this, signal);
  pthread_sigmask(SIG_UNBLOCK, &just_this, nullptr);
  raise(signal);
  _exit(128 + signal);  // A container's first process is immune to the default action.
}

}  // namespace relay
