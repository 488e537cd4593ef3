// The .safetensors format: the length of a JSON header, the header, then the elements of every tensor.

#include <algorithm>
#include <array>

#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/json.h"
#include "runtime/tensor_formats.h"

namespace relay {
namespace {

constexpr uint64_t kMaxJsonBytes = 100'000'000;  // The format's own limit.

constexpr std::array<std::string_view, kDTypeCount> kTypeNames = {
    "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64"};

NDArray read_entry(const JsonValue& entry, const Ref<Storage>& file, std::string_view data) {
  const std::string_view type_name = entry.at("dtype").string();
  const auto* type = std::ranges::find(kTypeNames, type_name);
  if (type == kTypeNames.end()) fail("the element type {} is not supported", type_name);

  std::vector<int64_t> shape;
  for (const JsonValue& extent : entry.at("shape").list()) shape.push_back(extent.integer());
  if (shape.size() > kMaxFileRank)
    fail("the tensor claims {} dimensions; the limit is {}", shape.size(), kMaxFileRank);

  const std::span<const JsonValue> offsets = entry.at("data_offsets").list();
  if (offsets.size() != 2) fail("\"data_offsets\" must be a start and an end");
  const int64_t begin = offsets[0].integer();
  const int64_t end = offsets[1].integer();
  if (begin < 0 || begin > end || end > std::ssize(data)) {
    fail("the tensor claims bytes {} to {}, but the file has {} bytes of data", begin, end, data.size());
  }
  return stored_tensor(file, data.substr(begin, end - begin), static_cast<DType>(type - kTypeNames.begin()),
                       shape);
}

}  // namespace

std::vector<NamedTensor> parse_safetensors(const Ref<Storage>& file, const TensorFilter& wanted) {
  std::string_view bytes = as_text(*file);
  uint64_t length = 0;
  if (bytes.size() <= sizeof length || bytes[sizeof length] != '{') fail("this is not a .safetensors file");
  std::memcpy(&length, bytes.data(), sizeof length);
  bytes.remove_prefix(sizeof length);
  if (length > kMaxJsonBytes) fail("the header claims {} bytes; the limit is {}", length, kMaxJsonBytes);
  if (length > bytes.size()) fail("the file ends inside its header");

  const JsonDocument header(bytes.substr(0, length));
  const std::string_view data = bytes.substr(length);
  std::vector<NamedTensor> tensors;
  size_t total = 0;
  for (const auto& [name, entry] : header.root().members()) {
    if (name == "__metadata__" || !wanted(std::string(name))) continue;
    try {
      tensors.push_back({std::string(name), read_entry(entry, file, data)});
      // Some tensors are copied, so a small file could otherwise fill the memory.
      total += tensors.back().tensor.bytes();
      if (total > data.size()) fail("the tensors overlap");
    } catch (const Error& error) {
      fail("'{}': {}", name, error.what());
    }
  }
  return tensors;
}

}  // namespace relay
