#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace relay {

/// A line on stderr that says what a long compile is doing. It shows only on a terminal, and only after two
/// seconds, and is erased at the end.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// An empty activity hides the line.
  void set_activity(std::string_view activity);
  /// Writes to stderr, above the line.
  void note(std::string_view text);

 private:
  void draw_until_done();
  void erase();

  std::mutex mutex_;
  std::condition_variable done_;
  std::string activity_;
  bool is_done_ = false;
  bool is_shown_ = false;
  std::thread thread_;
};

}  // namespace relay
