#include "vm/executable.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <optional>

#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/wording.h"
#include "vm/cpu_features.h"
#include "vm/file_format.h"
#include "vm/linked_program.h"
#include "vm/verifier.h"

namespace relay {
namespace {

constexpr const char* kInMemory = "the executable";

/// A file in memory, read-only as one that was loaded is.
Ref<Storage> concatenate(std::span<const Bytes> pieces, size_t size) {
  Ref<Storage> storage = Storage::allocate(size);
  std::byte* next = storage->data();
  for (const Bytes piece : pieces) next = std::copy(piece.begin(), piece.end(), next);
  return Storage::read_only(storage, size);
}

/// What this CPU lacks to run the set, or nothing.
std::string shortfall(const KernelSet& set) {
  if (set.architecture != host_architecture()) return fmt::format("an {} CPU", set.architecture);
  std::vector<std::string_view> missing;
  for (const std::string& feature : set.features) {
    if (!host_supports(feature)) missing.push_back(feature);
  }
  return comma_separated(missing);
}

}  // namespace

struct Executable::Linkage {
  std::mutex mutex;
  std::optional<LinkedProgram> program;
};

Executable::Executable(Ref<Storage> file, std::string origin, const WeightsChecksum* weights)
    : Object(kType),
      file_(std::move(file)),
      origin_(std::move(origin)),
      linkage_(std::make_unique<Linkage>()) {
  const FileHeader header = read_header(bytes(), origin_);
  if (weights != nullptr && weights->value() != header.weights_checksum)
    fail("{} is damaged: the checksum of its weights is wrong", origin_);
  file_->set(Mark::Kept);  // A closure or a reference needs no copy of a constant.
  format_version_ = static_cast<uint32_t>(header.version);
  try {
    program_ =
        decode_tables(bytes().subspan(sizeof header, header.tables_bytes),
                      bytes().subspan(header.data_offset), header.weights_offset - header.data_offset, file_);
    verify(program_);
    // No checksum covers the version.
    if (format_version_ != format_version_for(program_)) fail("its format version does not fit its tables");
  } catch (const Error& error) {
    fail("{} is damaged: {}", origin_, error.what());
  }
}

Executable::~Executable() = default;

Ref<Executable> Executable::load(const std::string& path) {
  WeightsChecksum weights;
  Ref<Storage> file = load_bytes(path, [&](std::string_view so_far) {
    check_magic(bytes_of(so_far), path);
    weights.advance(bytes_of(so_far));
  });
  return Ref<Executable>::adopt(new Executable(std::move(file), path, &weights));
}

Ref<Executable> Executable::map(const std::string& path) {
  return Ref<Executable>::adopt(new Executable(map_unguarded(path), path, nullptr));
}

Ref<Executable> Executable::from_bytes(std::span<const std::byte> bytes) {
  Ref<Storage> file = concatenate({&bytes, 1}, bytes.size());
  WeightsChecksum weights;
  weights.advance({file->data(), file->bytes()});
  return Ref<Executable>::adopt(new Executable(std::move(file), kInMemory, &weights));
}

Ref<Executable> Executable::in_place(std::span<const std::byte> bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % kTensorAlignment != 0)
    fail("an executable that is used in place must be aligned to {} bytes", kTensorAlignment);
  return Ref<Executable>::adopt(
      new Executable(Storage::foreign(bytes.data(), bytes.size()), kInMemory, nullptr));
}

Ref<Executable> Executable::from_program(const Program& program) {
  const FileImage image(program);
  return Ref<Executable>::adopt(
      new Executable(concatenate(image.pieces(), image.size()), kInMemory, nullptr));
}

uint32_t Executable::find_function(std::string_view name) const {
  if (name.starts_with('@')) name.remove_prefix(1);
  for (uint32_t i = 0; i < program_.functions.size(); ++i) {
    if (program_.functions[i].exported && program_.functions[i].name == name) return i;
  }
  std::vector<std::string> names;
  for (const FunctionInfo& function : program_.functions) {
    if (function.exported) names.push_back("@" + function.name);
  }
  fail("{} has no function @{}; it has {}", origin_, name, list_or_none(names));
}

const KernelSet* Executable::best_kernel_set() const {
  const auto merit = [](const KernelSet& set) { return std::pair(set.rank, set.features.size()); };
  const KernelSet* best = nullptr;
  for (const KernelSet& set : program_.kernel_sets) {
    if (shortfall(set).empty() && (best == nullptr || merit(set) > merit(*best))) best = &set;
  }
  return best;
}

const LinkedProgram& Executable::linked() const {
  const std::scoped_lock lock(linkage_->mutex);
  if (linkage_->program) return *linkage_->program;
  const KernelSet* set = best_kernel_set();
  if (set == nullptr && !program_.kernels.empty()) {
    std::string needs;
    for (const KernelSet& other : program_.kernel_sets) {
      needs += fmt::format("\n  its kernels for {} need {}", other.target, shortfall(other));
    }
    fail("{} cannot run on this {} CPU{}\n  compile the model again with a --target that this CPU supports",
         origin_, host_architecture(), needs);
  }
  return linkage_->program.emplace(program_, set);
}

void save_program(const Program& program, const std::string& path) {
  verify(program);
  const FileImage image(program);
  OutputFile file(path);
  for (const Bytes piece : image.pieces()) file.write(piece.data(), piece.size());
  file.commit();
}

}  // namespace relay
