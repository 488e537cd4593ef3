#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "runtime/error.h"
#include "runtime/zip.h"
#include "runtime/zip_records.h"

namespace relay {
namespace {

/// Takes records from the front of part of an archive.
class ZipCursor {
 public:
  explicit ZipCursor(std::string_view bytes, uint64_t offset = 0) : rest_(bytes) { take_bytes(offset); }

  bool empty() const { return rest_.empty(); }

  std::string_view take_bytes(uint64_t count) {
    if (count > rest_.size()) fail("a record runs past its end");
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  template <typename Record>
  Record take() {
    Record record{};
    std::memcpy(static_cast<void*>(&record), take_bytes(sizeof record).data(), sizeof record);
    return record;
  }

  template <typename Record>
  Record take_signed() {
    const auto record = take<Record>();
    if (record.signature != Record().signature) fail("a record is not where it should be");
    return record;
  }

 private:
  std::string_view rest_;
};

size_t find_zip_end(std::string_view archive) {
  constexpr size_t kLongest = sizeof(zip::End) + UINT16_MAX;
  for (size_t tail = sizeof(zip::End); tail <= std::min(archive.size(), kLongest); ++tail) {
    const auto end = ZipCursor(archive, archive.size() - tail).take<zip::End>();
    if (end.signature == zip::End().signature && end.comment_bytes <= tail - sizeof end)
      return archive.size() - tail;
  }
  fail("its directory is missing");
}

std::string_view zip_directory(std::string_view archive) {
  const size_t end_offset = find_zip_end(archive);
  if (end_offset >= sizeof(zip::End64Locator)) {
    const auto locator = ZipCursor(archive, end_offset - sizeof(zip::End64Locator)).take<zip::End64Locator>();
    if (locator.signature == zip::End64Locator().signature) {
      const auto end = ZipCursor(archive, locator.offset).take_signed<zip::End64>();
      return ZipCursor(archive, end.directory_offset).take_bytes(end.directory_bytes);
    }
  }
  const auto end = ZipCursor(archive, end_offset).take<zip::End>();
  if (end.entries != 0 && end.directory_bytes == 0) fail("its directory is missing");
  return ZipCursor(archive, end.directory_offset).take_bytes(end.directory_bytes);
}

/// Empty if there is no such field.
std::string_view zip64_field(std::string_view extra) {
  for (ZipCursor fields(extra); !fields.empty();) {
    const auto header = fields.take<zip::ExtraHeader>();
    const std::string_view field = fields.take_bytes(header.bytes);
    if (header.id == zip::kZip64ExtraId) return field;
  }
  return {};
}

ZipEntry take_zip_entry(ZipCursor& directory, std::string_view archive) {
  const auto header = directory.take_signed<zip::DirectoryHeader>();
  const std::string_view name = directory.take_bytes(header.entry.name_bytes);
  ZipCursor wide(zip64_field(directory.take_bytes(header.entry.extra_bytes)));
  directory.take_bytes(header.comment_bytes);

  // The Zip64 field holds the numbers that did not fit, in this order.
  const auto widened = [&](uint32_t value) { return value == zip::kInZip64 ? wide.take<uint64_t>() : value; };
  const uint64_t size = widened(header.entry.size);
  const uint64_t packed_size = widened(header.entry.packed_size);
  ZipCursor contents(archive, widened(header.offset));

  const auto local = contents.take_signed<zip::LocalHeader>();
  contents.take_bytes(local.entry.name_bytes + local.entry.extra_bytes);
  return {name,
          header.entry.flags,
          header.entry.method,
          header.entry.crc,
          size,
          contents.take_bytes(packed_size)};
}

}  // namespace

std::vector<ZipEntry> zip_entries(std::string_view archive) {
  std::vector<ZipEntry> entries;
  for (ZipCursor directory(zip_directory(archive)); !directory.empty();)
    entries.push_back(take_zip_entry(directory, archive));
  return entries;
}

void ZipReader::EndInflation::operator()(z_stream_s* stream) const {
  inflateEnd(stream);
  delete stream;
}

ZipReader::ZipReader(const ZipEntry& entry) : unread_(entry.packed), expected_crc_(entry.crc) {
  if ((entry.flags & zip::kEncryptedFlag) != 0) fail("the entry is encrypted");
  if (entry.method == zip::kStored) return;
  if (entry.method != zip::kDeflated)
    fail("the entry is compressed by method {}; only stored and deflated entries can be read", entry.method);
  inflation_.reset(new z_stream{});
  if (inflateInit2(inflation_.get(), -MAX_WBITS) != Z_OK) throw std::bad_alloc();
}

size_t ZipReader::read_some(char* buffer, size_t bytes) {
  if (!inflation_) {
    const size_t count = unread_.copy(buffer, bytes);
    unread_.remove_prefix(count);
    return count;
  }
  z_stream& stream = *inflation_;
  stream.next_out = reinterpret_cast<Bytef*>(buffer);
  stream.avail_out = static_cast<uInt>(bytes);
  for (int status = Z_OK; status != Z_STREAM_END && stream.avail_out != 0;) {
    const auto offered = static_cast<uInt>(std::min<size_t>(unread_.size(), UINT32_MAX));
    stream.next_in = reinterpret_cast<const Bytef*>(unread_.data());
    stream.avail_in = offered;
    status = inflate(&stream, Z_NO_FLUSH);
    unread_.remove_prefix(offered - stream.avail_in);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_OK && status != Z_STREAM_END)
      fail("the entry is damaged ({})", stream.msg != nullptr ? stream.msg : "it ends too soon");
  }
  return bytes - stream.avail_out;
}

void ZipReader::read(void* buffer, size_t bytes) {
  constexpr size_t kStep = size_t{256} << 10;  // The checksum then reads from the cache.
  for (size_t done = 0; done < bytes;) {
    char* next = static_cast<char*>(buffer) + done;
    const size_t count = read_some(next, std::min(kStep, bytes - done));
    if (count == 0) fail("the entry is shorter than the archive says");
    crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(next), count);
    done += count;
  }
}

void ZipReader::finish() {
  if (char extra = 0; read_some(&extra, 1) != 0) fail("the entry is longer than the archive says");
  if (crc_ != expected_crc_) fail("the entry is damaged (its checksum is wrong)");
}

}  // namespace relay
