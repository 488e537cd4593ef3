#pragma once

// The records of a zip archive. Their numbers are little-endian, as every CPU that we support is.

#include <cstdint>

namespace relay::zip {

inline constexpr uint16_t kStored = 0;
inline constexpr uint16_t kDeflated = 8;
inline constexpr uint16_t kEncryptedFlag = 1;
inline constexpr uint16_t kUtf8NameFlag = 1 << 11;
inline constexpr uint16_t kZip64Version = 45;
inline constexpr uint16_t kZip64ExtraId = 1;
/// In place of a size or an offset, says that a Zip64 record has it.
inline constexpr uint32_t kInZip64 = UINT32_MAX;

#pragma pack(push, 1)

/// What both of an entry's headers say.
struct Description {
  uint16_t version_needed = kZip64Version;
  uint16_t flags = kUtf8NameFlag;
  uint16_t method = kStored;
  uint16_t time = 0;
  uint16_t date = (1 << 5) | 1;  // 1 January 1980.
  uint32_t crc = 0;
  uint32_t packed_size = kInZip64;
  uint32_t size = kInZip64;
  uint16_t name_bytes = 0;
  uint16_t extra_bytes = 0;
};

/// Followed by the name, the extra fields and the contents.
struct LocalHeader {
  uint32_t signature = 0x04034b50;
  Description entry;
};

/// Followed by the name, the extra fields and a comment.
struct DirectoryHeader {
  uint32_t signature = 0x02014b50;
  uint16_t version = kZip64Version;
  Description entry;
  uint16_t comment_bytes = 0;
  uint16_t disk = 0;
  uint16_t internal_attributes = 0;
  uint32_t external_attributes = 0;
  uint32_t offset = kInZip64;
};

/// Starts an extra field.
struct ExtraHeader {
  uint16_t id = kZip64ExtraId;
  uint16_t bytes = 0;
};

struct End64 {
  uint32_t signature = 0x06064b50;
  uint64_t remaining_bytes = 44;
  uint16_t version = kZip64Version;
  uint16_t version_needed = kZip64Version;
  uint32_t disk = 0;
  uint32_t directory_disk = 0;
  uint64_t entries_on_disk = 0;
  uint64_t entries = 0;
  uint64_t directory_bytes = 0;
  uint64_t directory_offset = 0;
};

/// Comes just before End, if there is an End64.
struct End64Locator {
  uint32_t signature = 0x07064b50;
  uint32_t disk = 0;
  uint64_t offset = 0;
  uint32_t disks = 1;
};

/// Followed by a comment, which ends the archive.
struct End {
  uint32_t signature = 0x06054b50;
  uint16_t disk = 0;
  uint16_t directory_disk = 0;
  uint16_t entries_on_disk = 0;
  uint16_t entries = 0;
  uint32_t directory_bytes = 0;
  uint32_t directory_offset = 0;
  uint16_t comment_bytes = 0;
};

#pragma pack(pop)

}  // namespace relay::zip
