#pragma once

// The layout of a .rvm file: header, tables, then a data section of kernel libraries and constants.

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "vm/tables.h"

namespace relay {

struct FileHeader {
  /// As in PNG, the first byte and the line ends show up a transfer that took the file for text.
  static constexpr std::array<char, 8> kMagic = {'\x89', 'R', 'V', 'M', '\r', '\n', '\x1a', '\n'};

  std::array<char, 8> magic = kMagic;
  uint64_t version = 0;
  uint64_t checksum = 0;  ///< Of every byte after it, up to `weights_offset`.
  uint64_t tables_bytes = 0;
  uint64_t data_offset = 0;
  uint64_t weights_offset = 0;  ///< Where the large constants start.
  uint64_t file_bytes = 0;
  uint64_t weights_checksum = 0;  ///< Of every byte from `weights_offset` on.
};

/// The oldest version of the format that can hold the program, which is the one that its file has.
uint32_t format_version_for(const Program& program);

/// A program's file, as pieces to be written in order. The program must outlive it.
class FileImage {
 public:
  explicit FileImage(const Program& program);
  FileImage(const FileImage&) = delete;
  FileImage& operator=(const FileImage&) = delete;

  size_t size() const { return header_.file_bytes; }
  const std::vector<Bytes>& pieces() const { return pieces_; }

 private:
  FileHeader header_;
  std::string tables_;
  std::vector<Bytes> pieces_;
};

/// The checksum of a file's weights, taken as the file arrives.
class WeightsChecksum {
 public:
  WeightsChecksum();
  ~WeightsChecksum();

  /// `so_far` is the start of the file, and no shorter than last time.
  void advance(Bytes so_far);
  uint64_t value() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

/// Throws an Error unless `start` can begin a .rvm file.
void check_magic(Bytes start, std::string_view origin);

/// Checks the magic, the version, the length and the checksum. `origin` names the file in an Error.
FileHeader read_header(Bytes file, std::string_view origin);

/// The checksum that a header with these fields should hold. `weights_offset` must lie in the file.
uint64_t header_checksum(Bytes file, const FileHeader& header);

}  // namespace relay
