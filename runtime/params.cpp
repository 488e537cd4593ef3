// TVM's .params files and the tensor records in them: little-endian and unpadded.

#include "runtime/dlpack.h"
#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/tensor_formats.h"

namespace relay {
namespace {

constexpr uint64_t kFileMagic = 0xF7E58D4F05049CB7;
constexpr uint64_t kRecordMagic = 0xDD5E40F096B4A13F;

std::string_view take_bytes(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size())
    fail("the data is truncated: {} more bytes are needed, and {} remain", count, bytes.size());
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return front;
}

template <typename T>
T take(std::string_view& bytes) {
  T value;
  std::memcpy(&value, take_bytes(bytes, sizeof value).data(), sizeof value);
  return value;
}

struct Record {
  DLDataType type;
  std::vector<int64_t> shape;
  std::string_view elements;

  NDArray tensor(const Ref<Storage>& file) const {
    return stored_tensor(file, elements, from_dlpack_or_fail(type), shape);
  }
};

Record take_record(std::string_view& bytes) {
  if (take<uint64_t>(bytes) != kRecordMagic) fail("this is not a TVM tensor record");
  take_bytes(bytes, 16);  // A reserved word, and the device that the tensor was on.
  const auto rank = take<uint32_t>(bytes);
  if (rank > kMaxFileRank) fail("the tensor claims {} dimensions; the limit is {}", rank, kMaxFileRank);
  Record record{take<DLDataType>(bytes), std::vector<int64_t>(rank), {}};
  for (int64_t& extent : record.shape) extent = take<int64_t>(bytes);
  record.elements = take_bytes(bytes, take<uint64_t>(bytes));
  return record;
}

}  // namespace

NDArray read_tensor_record(std::string_view& bytes) { return take_record(bytes).tensor(nullptr); }

std::vector<NamedTensor> parse_params(const Ref<Storage>& file, const TensorFilter& wanted) {
  std::string_view bytes = as_text(*file);
  if (bytes.size() < sizeof kFileMagic || take<uint64_t>(bytes) != kFileMagic)
    fail("this is not a TVM .params file");
  take<uint64_t>(bytes);  // Reserved.
  std::vector<std::string_view> names;
  for (auto left = take<uint64_t>(bytes); left > 0; --left)
    names.push_back(take_bytes(bytes, take<uint64_t>(bytes)));
  if (const auto count = take<uint64_t>(bytes); count != names.size()) {
    fail("the file has {} names for {} tensors", names.size(), count);
  }
  std::vector<NamedTensor> tensors;
  for (const std::string_view name : names) {
    const bool keep = wanted(std::string(name));
    try {
      const Record record = take_record(bytes);
      if (keep) tensors.push_back({std::string(name), record.tensor(file)});
    } catch (const Error& error) {
      fail("'{}': {}", name, error.what());
    }
  }
  return tensors;
}

}  // namespace relay
