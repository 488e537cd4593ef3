// NumPy's .npz format: a zip archive of .npy files.

#include <set>

#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/tensor_formats.h"
#include "runtime/zip.h"

namespace relay {
namespace {

constexpr std::string_view kSuffix = ".npy";

/// Deflate cannot do better, so a larger claim is false and nothing is allocated for it.
constexpr uint64_t kMaxCompressionRatio = 1032;

std::vector<ZipEntry> npz_entries(std::string_view archive) {
  if (archive.empty()) fail("the file is empty");
  if (archive.starts_with("\x93NUMPY")) fail("this is a .npy file, not a .npz archive");
  try {
    return zip_entries(archive);
  } catch (const Error& error) {
    fail("this is not a whole .npz archive ({})", error.what());
  }
}

NDArray read_entry(const ZipEntry& entry) {
  ZipReader reader(entry);
  NDArray tensor = parse_npy([&](void* buffer, size_t bytes) { reader.read(buffer, bytes); }, entry.size);
  reader.finish();
  return tensor;
}

}  // namespace

std::vector<NamedTensor> parse_npz(const Ref<Storage>& file, const TensorFilter& wanted) {
  std::vector<NamedTensor> tensors;
  uint64_t room = file->bytes() * kMaxCompressionRatio;  // For all the entries, since they could overlap.
  for (const ZipEntry& entry : npz_entries(as_text(*file))) {
    std::string name(entry.name);
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    if (!wanted(name)) continue;
    try {
      if (entry.size > room)
        fail("the entry claims {} bytes, more than an archive of {} has room for", entry.size, file->bytes());
      room -= entry.size;
      tensors.push_back({name, read_entry(entry)});
    } catch (const Error& error) {
      fail("'{}': {}", name, error.what());
    }
  }
  return tensors;
}

void write_npz(const std::string& path, std::span<const NamedTensor> tensors) {
  std::set<std::string_view> names;
  for (const NamedTensor& named : tensors) {
    if (!names.insert(named.name).second) fail("cannot store '{}' twice in a .npz archive", named.name);
  }
  OutputFile file(path);
  ZipWriter archive(file);
  for (const NamedTensor& named : tensors) {
    const std::string header = npy_header(named.tensor);
    const std::string_view parts[] = {header, {named.tensor.data_as<char>(), named.tensor.bytes()}};
    archive.add(named.name + std::string(kSuffix), parts);
  }
  archive.finish();
  file.commit();
}

}  // namespace relay
