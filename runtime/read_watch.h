#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace relay {

/// While this lives, it is shown each file that its thread reads with load_bytes, which all readers of whole
/// files use. So a cache learns which files a compile depends on, and what they held when they were read.
class ReadWatch {
 public:
  using Observer = std::function<void(const std::string& path, std::string_view contents)>;

  explicit ReadWatch(Observer observer);
  ~ReadWatch();
  ReadWatch(const ReadWatch&) = delete;
  ReadWatch& operator=(const ReadWatch&) = delete;

  static void report(const std::string& path, std::string_view contents);

 private:
  Observer observer_;
  const ReadWatch* outer_;
};

}  // namespace relay
