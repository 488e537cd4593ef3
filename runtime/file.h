#pragma once

// Reading and writing whole files. Every Error names the path.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/storage.h"
#include "runtime/temporary_name.h"

namespace relay {

/// A read-only copy of the file's bytes, aligned for any tensor. `progress` is given all the bytes so far
/// each time that more arrive, while those are still in the cache.
Ref<Storage> load_bytes(const std::string& path, const std::function<void(std::string_view)>& progress = {});

/// The same without a copy, if it is a regular file. A write to the file then changes the bytes, and
/// truncating it makes an access end the process.
Ref<Storage> map_unguarded(const std::string& path);

std::string read_file(const std::string& path);

inline std::string_view as_text(const Storage& storage) {
  return {reinterpret_cast<const char*>(storage.data()), storage.bytes()};
}

/// Whether `path` ends in `extension`, given in lower case with its dot, in any letter case.
bool has_extension(std::string_view path, std::string_view extension);

/// Throws an Error that says what the file is and what to do instead, if `contents` is one that is often
/// taken for a model or its data: a Git LFS pointer, an HTML page, a PyTorch checkpoint, an image or a sound.
void refuse_mistaken_file(std::string_view path, std::string_view contents);

/// A file that appears whole or not at all: until commit(), whatever was at the path stays as it was. A path
/// that names a stream, such as /dev/stdout or a pipe, is written directly. A signal that ends the process
/// leaves nothing behind.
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
  /// Tries new names until `create`, which sets errno if it fails, makes a file of one.
  void name_temporary(const std::function<bool(const char* name)>& create);

  std::string path_;
  std::string destination_;  // The path with symbolic links followed; empty for a stream.
  std::optional<TemporaryName> temporary_;
  int descriptor_ = -1;
};

/// Writes a whole OutputFile.
void write_file(const std::string& path, std::string_view contents);

}  // namespace relay
