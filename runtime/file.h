#pragma once

// Reading and writing whole files. Every Error names the path.

#include <string>
#include <string_view>

#include "runtime/storage.h"

namespace relay {

/// The file's bytes, read-only and aligned for any tensor. A regular file is mapped; a pipe is read.
Ref<Storage> map_file(const std::string& path);

std::string read_file(const std::string& path);

inline std::string_view as_text(const Storage& storage) {
  return {reinterpret_cast<const char*>(storage.data()), storage.bytes()};
}

/// Whether `path` ends in `extension`, given in lower case with its dot, in any letter case.
bool has_extension(std::string_view path, std::string_view extension);

/// Throws an Error that says what the file is and what to do instead, if `contents` is one that is often
/// taken for a model or its data: a Git LFS pointer, an HTML page or a PyTorch checkpoint.
void refuse_mistaken_file(std::string_view path, std::string_view contents);

/// A file that appears whole or not at all: until commit(), whatever was at the path stays as it was. A path
/// that names a stream, such as /dev/stdout or a pipe, is written directly.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(const void* data, size_t bytes);
  void write(std::string_view text) { write(text.data(), text.size()); }
  void commit();

 private:
  [[noreturn]] void fail_to_write() const;

  std::string path_;
  std::string destination_;  // The path with symbolic links followed.
  std::string temporary_;    // Empty for a stream, and after commit().
  int descriptor_ = -1;
};

/// Writes a whole OutputFile.
void write_file(const std::string& path, std::string_view contents);

}  // namespace relay
