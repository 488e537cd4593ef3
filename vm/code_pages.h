#pragma once

#include <cstddef>

namespace relay {

/// Pages of zeros that are filled and then given their final rights. None is ever both writable and
/// executable.
class CodePages {
 public:
  explicit CodePages(size_t bytes);
  ~CodePages();
  CodePages(const CodePages&) = delete;
  CodePages& operator=(const CodePages&) = delete;

  static size_t page_size();

  char* data() const { return data_; }

  // Each takes the offsets of whole pages, and throws Error if the system refuses.
  void make_read_only(size_t start, size_t end);
  void make_executable(size_t start, size_t end);

 private:
  size_t bytes_;
  char* data_;
};

}  // namespace relay
