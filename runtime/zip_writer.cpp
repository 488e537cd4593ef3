// Every entry is written in the Zip64 form, so that large archives take no path of their own.

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "runtime/error.h"
#include "runtime/zip.h"
#include "runtime/zip_records.h"

namespace relay {
namespace {

template <typename... Records>
std::string zip_bytes(const Records&... records) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&records), sizeof records), ...);
  return bytes;
}

template <typename... Numbers>
std::string zip64_extra(Numbers... numbers) {
  return zip_bytes(zip::ExtraHeader{.bytes = sizeof...(numbers) * sizeof(uint64_t)}, uint64_t{numbers}...);
}

template <typename Narrow>
Narrow saturated(uint64_t value) {
  return static_cast<Narrow>(std::min<uint64_t>(value, static_cast<Narrow>(-1)));
}

}  // namespace

void ZipWriter::add(std::string_view name, std::span<const std::string_view> parts) {
  if (name.size() > UINT16_MAX) fail("a name of {} bytes is too long for a zip archive", name.size());
  zip::Description entry{.name_bytes = static_cast<uint16_t>(name.size())};
  uint64_t size = 0;
  for (const std::string_view part : parts) {
    // zlib takes a null pointer as a request to start again.
    if (!part.empty())
      entry.crc = crc32_z(entry.crc, reinterpret_cast<const Bytef*>(part.data()), part.size());
    size += part.size();
  }
  const auto header = [&](auto record, const std::string& extra) {
    record.entry = entry;
    record.entry.extra_bytes = static_cast<uint16_t>(extra.size());
    return zip_bytes(record).append(name).append(extra);
  };
  const std::string local = header(zip::LocalHeader(), zip64_extra(size, size));
  directory_ += header(zip::DirectoryHeader(), zip64_extra(size, size, offset_));
  file_.write(local);
  for (const std::string_view part : parts) file_.write(part);
  offset_ += local.size() + size;
  ++entries_;
}

void ZipWriter::finish() {
  file_.write(directory_);
  // NumPy knows an empty archive only if it starts with the plain end record.
  if (entries_ != 0) {
    file_.write(zip_bytes(zip::End64{.entries_on_disk = entries_,
                                     .entries = entries_,
                                     .directory_bytes = directory_.size(),
                                     .directory_offset = offset_},
                          zip::End64Locator{.offset = offset_ + directory_.size()}));
  }
  file_.write(zip_bytes(zip::End{.entries_on_disk = saturated<uint16_t>(entries_),
                                 .entries = saturated<uint16_t>(entries_),
                                 .directory_bytes = saturated<uint32_t>(directory_.size()),
                                 .directory_offset = saturated<uint32_t>(offset_)}));
}

}  // namespace relay
