#include "vm/file_format.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "runtime/error.h"
#include "runtime/file.h"
#include "vm/executable.h"
#include "vm/opcodes.h"

namespace relay {
namespace {

static_assert(sizeof(FileHeader) == kTensorAlignment);
constexpr size_t kChecksumStart = offsetof(FileHeader, tables_bytes);

/// Even a mapped file has all its constants checked if they are no larger than this in total, and the small
/// ones anyway.
constexpr size_t kCheckedTotalBytes = size_t{4} << 20;
constexpr size_t kCheckedConstantBytes = 1024;

/// Pieces laid end to end, each padded to kTensorAlignment.
struct Section {
  std::vector<Bytes> pieces;
  size_t size = 0;

  void add(Bytes bytes) {
    static constexpr std::byte kZeros[kTensorAlignment] = {};
    const size_t padding = -bytes.size() % kTensorAlignment;
    if (!bytes.empty()) pieces.push_back(bytes);
    if (padding != 0) pieces.emplace_back(kZeros, padding);
    size += bytes.size() + padding;
  }
};

uint64_t checksum_of(std::span<const Bytes> pieces) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (const Bytes piece : pieces) XXH3_64bits_update(&state, piece.data(), piece.size());
  return XXH3_64bits_digest(&state);
}

std::vector<Bytes> all_constants(const Program& program) {
  std::vector<Bytes> constants;
  for (const NDArray& constant : program.constants) constants.push_back(bytes_of(constant));
  for (const KernelSet& set : program.kernel_sets) {
    for (const ConstantOverride& replacement : set.constants)
      constants.push_back(bytes_of(replacement.value));
  }
  return constants;
}

bool has_opcode_of_version_2(const FunctionInfo& function) {
  for (size_t offset = 0; offset < function.code.size();) {
    const DecodedInstruction instruction = decode(function.code, offset);
    if (instruction.opcode >= kFirstOpcodeOfVersion2) return true;
    offset += instruction.size;
  }
  return false;
}

}  // namespace

uint32_t format_version_for(const Program& program) {
  const auto has_loose_parameter = [](const FunctionInfo& function) {
    return std::ranges::any_of(function.signature.parameters, &Parameter::is_loose);
  };
  const bool needs_version_2 = std::ranges::any_of(program.types, &ValueType::has_open_rank) ||
                               std::ranges::any_of(program.functions, has_loose_parameter) ||
                               std::ranges::any_of(program.functions, has_opcode_of_version_2);
  return needs_version_2 ? 2 : 1;
}

FileImage::FileImage(const Program& program) {
  Section checked;
  Section weights;
  std::map<std::pair<const std::byte*, size_t>, uint64_t> offsets;  // Shared bytes are stored once.
  const auto place = [&](Bytes bytes, Section& section) {
    if (offsets.try_emplace({bytes.data(), bytes.size()}, checked.size + weights.size).second)
      section.add(bytes);
  };

  for (const KernelSet& set : program.kernel_sets) place(bytes_of(set.library), checked);
  const std::vector<Bytes> constants = all_constants(program);
  size_t total = 0;
  for (const Bytes constant : constants) total += constant.size();
  for (const Bytes constant : constants) {
    if (total <= kCheckedTotalBytes || constant.size() <= kCheckedConstantBytes) place(constant, checked);
  }
  for (const Bytes constant : constants) place(constant, weights);

  tables_ = encode_tables(
      program, [&](Bytes bytes) { return bytes.empty() ? 0 : offsets.at({bytes.data(), bytes.size()}); });
  Section front;
  front.add(std::as_bytes(std::span(&header_, 1)));
  front.add(bytes_of(tables_));

  header_.version = format_version_for(program);
  header_.tables_bytes = tables_.size();
  header_.data_offset = front.size;
  header_.weights_offset = front.size + checked.size;
  header_.file_bytes = header_.weights_offset + weights.size;
  header_.weights_checksum = checksum_of(weights.pieces);

  pieces_ = std::move(front.pieces);
  pieces_.insert(pieces_.end(), checked.pieces.begin(), checked.pieces.end());
  std::vector<Bytes> covered = pieces_;
  covered[0] = covered[0].subspan(kChecksumStart);
  header_.checksum = checksum_of(covered);
  pieces_.insert(pieces_.end(), weights.pieces.begin(), weights.pieces.end());
}

struct WeightsChecksum::State {
  XXH3_state_t hash{};
  size_t done = 0;
};

WeightsChecksum::WeightsChecksum() : state_(std::make_unique<State>()) { XXH3_64bits_reset(&state_->hash); }
WeightsChecksum::~WeightsChecksum() = default;

void WeightsChecksum::advance(Bytes so_far) {
  if (so_far.size() < sizeof(FileHeader)) return;
  uint64_t weights_offset = 0;
  std::memcpy(&weights_offset, &so_far[offsetof(FileHeader, weights_offset)], sizeof weights_offset);
  const Bytes fresh = so_far.subspan(std::clamp<uint64_t>(weights_offset, state_->done, so_far.size()));
  XXH3_64bits_update(&state_->hash, fresh.data(), fresh.size());
  state_->done = so_far.size();
}

uint64_t WeightsChecksum::value() const { return XXH3_64bits_digest(&state_->hash); }

void check_magic(Bytes start, std::string_view origin) {
  const std::string_view text(reinterpret_cast<const char*>(start.data()), start.size());
  const std::string_view magic(FileHeader::kMagic.data(), FileHeader::kMagic.size());
  if (magic.starts_with(text.substr(0, magic.size()))) return;
  refuse_mistaken_file(origin, text);
  fail("{} is not a .rvm file; compile a model into one with relayc", origin);
}

FileHeader read_header(Bytes file, std::string_view origin) {
  if (file.empty()) fail("{} is empty", origin);
  check_magic(file, origin);
  FileHeader header;
  if (file.size() < sizeof header) fail("{} is truncated: it has only {} bytes", origin, file.size());
  std::memcpy(static_cast<void*>(&header), file.data(), sizeof header);

  if (header.version > kFormatVersion) {
    fail(
        "{} has format version {}, but this runtime reads up to version {}; use a newer one, or compile the "
        "model again",
        origin, header.version, kFormatVersion);
  }
  if (file.size() < header.file_bytes) {
    fail("{} is truncated: it has {} of its {} bytes", origin, file.size(), header.file_bytes);
  }
  if (file.size() > header.file_bytes) {
    fail("{} is damaged: it has {} bytes instead of {}", origin, file.size(), header.file_bytes);
  }
  if (header.version == 0 || header.weights_offset > file.size() ||
      header.data_offset > header.weights_offset || header.data_offset < sizeof header ||
      header.data_offset % kTensorAlignment != 0 ||
      header.tables_bytes > header.data_offset - sizeof header) {
    fail("{} is damaged: its header is inconsistent", origin);
  }
  if (header_checksum(file, header) != header.checksum) fail("{} is damaged: its checksum is wrong", origin);
  return header;
}

uint64_t header_checksum(Bytes file, const FileHeader& header) {
  const Bytes covered = file.first(header.weights_offset).subspan(kChecksumStart);
  return checksum_of({&covered, 1});
}

}  // namespace relay
