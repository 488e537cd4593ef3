#include "tools/cli/relayc/progress.h"

#include <fmt/core.h>

#include <chrono>
#include <cstdio>
#include <utility>

#include "tools/cli/common/console.h"

namespace relay {

ProgressLine::ProgressLine() {
  if (is_terminal(stderr)) thread_ = std::thread([this] { draw_until_done(); });
}

ProgressLine::~ProgressLine() {
  set_activity({});
  {
    const std::scoped_lock lock(mutex_);
    is_done_ = true;
  }
  done_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void ProgressLine::set_activity(std::string_view activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = activity;
  if (activity.empty()) erase();
}

void ProgressLine::note(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  erase();
  relay::note(text);
}

void ProgressLine::erase() {
  if (std::exchange(is_shown_, false)) relay::note("\r\x1b[K");
}

void ProgressLine::draw_until_done() {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  for (auto wait = 2000ms; !done_.wait_for(lock, wait, [this] { return is_done_; }); wait = 200ms) {
    if (activity_.empty()) continue;
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    relay::note(fmt::format("\rrelayc: {} ({:.0f} s)\x1b[K", activity_, taken.count()));
    is_shown_ = true;
  }
}

}  // namespace relay
