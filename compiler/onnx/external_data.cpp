#include "compiler/onnx/external_data.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "runtime/error.h"
#include "runtime/file.h"

namespace relay::compiler::onnx {
namespace {

namespace fs = std::filesystem;

size_t count_in(const std::map<std::string, std::string>& entries, const std::string& key, size_t fallback) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return fallback;
  const std::string& text = entry->second;
  size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("its external data has the {} '{}', which is not a number of bytes", key, text);
  }
  return count;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

}  // namespace

Ref<Storage> ExternalData::read(const std::string& location) const {
  for (const auto& [name, bytes] : overrides_.data_files) {
    if (fs::path(name).lexically_normal() != fs::path(location).lexically_normal()) continue;
    const auto release = [](void* held) { delete static_cast<NDArray*>(held); };
    return Storage::foreign(bytes.data(), bytes.size(), release, new NDArray(bytes));
  }
  return load_bytes(checked_path(location));
}

std::string ExternalData::checked_path(const std::string& location) const {
  const bool is_beside_model = overrides_.data_folder.empty();
  if (is_beside_model && !model_path_)
    fail("its data is in the file '{}', so the model must be compiled from a path", location);
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute() || *relative.begin() == ".." || location.find('\0') != std::string::npos) {
    fail("its data file '{}' is outside the model's folder", location);
  }
  std::error_code error;
  if (is_beside_model && !fs::is_regular_file(*model_path_, error))
    fail("its data is in the file '{}', so the model cannot be read from a pipe", location);
  const fs::path model = model_path_.value_or("");
  const fs::path given_folder = is_beside_model ? model.parent_path() : fs::path(overrides_.data_folder);
  const fs::path folder = fs::absolute(given_folder / ".", error);
  const fs::path file = fs::canonical(folder / relative, error);
  if (error) fail("cannot open its data file '{}' beside the model: {}", location, error.message());
  // Download caches link both the model and its data into one other folder.
  if (!is_inside(file, fs::canonical(folder, error)) &&
      file.parent_path() != fs::canonical(model, error).parent_path()) {
    fail("its data file '{}' is a link to outside the model's folder", location);
  }
  if (!fs::is_regular_file(file, error)) fail("its data file '{}' is not a regular file", location);
  // Links stay in the path, so that a ReadWatch learns of a name that may later lead to another file.
  return (given_folder / relative).string();
}

ExternalData::Part ExternalData::find(const std::map<std::string, std::string>& entries, size_t bytes) {
  const auto entry = entries.find("location");
  if (entry == entries.end() || entry->second.empty()) fail("its external data has no location");
  const std::string& location = entry->second;
  const size_t offset = count_in(entries, "offset", 0);
  // Some writers put 0 for a length that they leave to the shape.
  if (const size_t length = count_in(entries, "length", 0); length != 0 && length != bytes) {
    fail("its external data has {} bytes, but its shape needs {}", length, bytes);
  }

  Ref<Storage>& file = files_[location];
  if (!file) file = read(location);
  if (offset > file->bytes() || bytes > file->bytes() - offset) {
    refuse_mistaken_file(location, as_text(*file));
    fail("it needs {} bytes at offset {} of '{}', which has only {}", bytes, offset, location, file->bytes());
  }
  return {file, offset};
}

}  // namespace relay::compiler::onnx
