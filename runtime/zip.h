#pragma once

// Zip archives as NumPy writes them: entries are stored or deflated, and may be larger than 4 GB.
// The runtime must link statically. Debian has no static libzip, and its minizip misreads NumPy's Zip64
// sizes.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/file.h"

struct z_stream_s;

namespace relay {

struct ZipEntry {
  std::string_view name;
  uint16_t flags;
  uint16_t method;
  uint32_t crc;
  uint64_t size;
  std::string_view packed;
};

/// The entries in their order, as views of `archive`. Throws Error if its directory is damaged.
std::vector<ZipEntry> zip_entries(std::string_view archive);

/// Unpacks one entry, a part at a time. Each step throws Error if the entry is damaged.
class ZipReader {
 public:
  explicit ZipReader(const ZipEntry& entry);

  void read(void* buffer, size_t bytes);
  /// Checks that nothing is left, and the checksum of what was read.
  void finish();

 private:
  struct EndInflation {
    void operator()(z_stream_s* stream) const;
  };

  /// Returns 0 at the entry's end.
  size_t read_some(char* buffer, size_t bytes);

  std::string_view unread_;
  uint32_t expected_crc_;
  uint32_t crc_ = 0;
  std::unique_ptr<z_stream_s, EndInflation> inflation_;  // Null if the entry is stored.
};

/// Writes entries without compression or dates, so the same ones give the same bytes.
class ZipWriter {
 public:
  explicit ZipWriter(OutputFile& file) : file_(file) {}

  /// The entry holds the parts, end to end.
  void add(std::string_view name, std::span<const std::string_view> parts);
  void finish();

 private:
  OutputFile& file_;
  std::string directory_;
  uint64_t entries_ = 0;
  uint64_t offset_ = 0;
};

}  // namespace relay
