#pragma once

#include <atomic>
#include <string>

namespace relay {

/// A path whose file is removed when this is destroyed, or when SIGINT, SIGTERM, SIGHUP or SIGQUIT ends the
/// process first. A signal that the host handles or ignores is left to it.
class TemporaryName {
 public:
  explicit TemporaryName(std::string path);
  ~TemporaryName();
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;

  const char* path() const { return path_.c_str(); }

  /// Says that the file is not, or is no longer, ours to remove.
  void disown() { owned_ = false; }

 private:
  static void remove_all_and_end(int signal);

  const std::string path_;
  std::atomic<bool> owned_ = true;
  std::atomic<TemporaryName*> next_;
};

}  // namespace relay
