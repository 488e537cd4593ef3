// NumPy's .npz format: a zip archive of .npy files.

#include <zip.h>

#include <memory>
#include <tuple>

#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/tensor_formats.h"

namespace relay {
namespace {

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Entry = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

constexpr std::string_view kSuffix = ".npy";

/// Deflate cannot do better, so a larger claim is false and nothing is allocated for it.
constexpr uint64_t kMaxCompressionRatio = 1032;

Source buffer_source(std::string_view bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), &zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const Source& source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error), &zip_discard);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!archive) fail("this is not a whole .npz archive ({})", reason);
  zip_source_keep(source.get());  // The archive has taken a count.
  return archive;
}

NDArray read_entry(zip_t* archive, const zip_stat_t& status) {
  const Entry entry(zip_fopen_index(archive, status.index, 0), &zip_fclose);
  if (!entry) fail("{}", zip_strerror(archive));
  const auto read_some = [&](void* buffer, size_t bytes) {
    const zip_int64_t count = zip_fread(entry.get(), buffer, bytes);
    if (count < 0) fail("the entry is damaged ({})", zip_file_strerror(entry.get()));
    return static_cast<size_t>(count);
  };
  const auto read = [&](void* buffer, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
      const size_t count = read_some(static_cast<char*>(buffer) + done, bytes - done);
      if (count == 0) fail("the entry is shorter than the archive says");
      done += count;
    }
  };
  NDArray tensor = parse_npy(read, status.size);
  // The checksum is compared only on reading past the end.
  if (char extra = 0; read_some(&extra, 1) != 0) fail("the entry is longer than the archive says");
  return tensor;
}

/// `header` and the tensor must outlive the archive.
void add_entry(zip_t* archive, const NamedTensor& named, std::string& header) {
  const zip_buffer_fragment_t parts[] = {{reinterpret_cast<uint8_t*>(header.data()), header.size()},
                                         {named.tensor.data_as<uint8_t>(), named.tensor.bytes()}};
  Source source(zip_source_buffer_fragment(archive, parts, 2, 0), &zip_source_free);
  const std::string name = named.name + std::string(kSuffix);
  const zip_int64_t index = zip_file_add(archive, name.c_str(), source.get(), ZIP_FL_ENC_GUESS);
  if (index < 0) fail("cannot store '{}' in a .npz archive: {}", named.name, zip_strerror(archive));
  zip_source_keep(source.get());
  constexpr zip_uint16_t kFirstOfJanuary1980 = (1 << 5) | 1;
  zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  zip_file_set_dostime(archive, index, 0, kFirstOfJanuary1980, 0);
}

void write_archive(OutputFile& file, std::span<const NamedTensor> tensors) {
  std::vector<std::string> headers;
  for (const NamedTensor& named : tensors) headers.push_back(npy_header(named.tensor));
  const Source buffer = buffer_source({});
  Archive archive = open_archive(buffer, ZIP_TRUNCATE);
  for (size_t i = 0; i < tensors.size(); ++i) add_entry(archive.get(), tensors[i], headers[i]);
  if (zip_close(archive.get()) != 0) fail("cannot make a .npz archive: {}", zip_strerror(archive.get()));
  std::ignore = archive.release();

  ensure(zip_source_open(buffer.get()) == 0, "a finished archive cannot be read back");
  std::string chunk(size_t{256} << 10, '\0');
  while (const zip_int64_t count = zip_source_read(buffer.get(), chunk.data(), chunk.size())) {
    ensure(count > 0, "a finished archive cannot be read back");
    file.write(chunk.data(), count);
  }
}

}  // namespace

std::vector<NamedTensor> parse_npz(const Ref<Storage>& file, const TensorFilter& wanted) {
  if (file->bytes() == 0) fail("the file is empty");
  if (as_text(*file).starts_with("\x93NUMPY")) fail("this is a .npy file, not a .npz archive");
  const Archive archive = open_archive(buffer_source(as_text(*file)), ZIP_RDONLY);
  std::vector<NamedTensor> tensors;
  uint64_t room = file->bytes() * kMaxCompressionRatio;  // For all the entries, since they could overlap.
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t status;
    if (zip_stat_index(archive.get(), i, 0, &status) != 0) fail("{}", zip_strerror(archive.get()));
    std::string name = status.name;
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    if (!wanted(name)) continue;
    try {
      if (status.size > room)
        fail("the entry claims {} bytes, more than an archive of {} has room for", status.size,
             file->bytes());
      room -= status.size;
      tensors.push_back({name, read_entry(archive.get(), status)});
    } catch (const Error& error) {
      fail("'{}': {}", name, error.what());
    }
  }
  return tensors;
}

void write_npz(const std::string& path, std::span<const NamedTensor> tensors) {
  OutputFile file(path);
  if (tensors.empty()) {
    // libzip writes nothing for an archive without entries, but NumPy needs the end record.
    file.write("PK\5\6" + std::string(18, '\0'));
  } else {
    write_archive(file, tensors);
  }
  file.commit();
}

}  // namespace relay
