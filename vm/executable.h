#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "runtime/object.h"
#include "runtime/storage.h"
#include "vm/program.h"

namespace relay {

struct LinkedProgram;
class WeightsChecksum;

/// The newest version of the .rvm format. This build reads it and every older one.
inline constexpr uint32_t kFormatVersion = 2;

/// A verified program in the bytes of a .rvm file. It is immutable, and any number of threads may share it.
/// Loading runs no native code: kernels are linked when the first VirtualMachine is made.
class Executable final : public Object {
 public:
  static constexpr TypeIndex kType = TypeIndex::Executable;

  /// Reads a file and checks every byte. What then happens to the file has no effect.
  static Ref<Executable> load(const std::string& path);
  /// Maps a file, so that processes share its weights, and leaves those unchecked. The file must not be
  /// written to while anything from it is alive. Renaming another over it is safe.
  static Ref<Executable> map(const std::string& path);
  /// Checks a file's bytes, and takes a copy.
  static Ref<Executable> from_bytes(std::span<const std::byte> bytes);
  /// Uses a file's bytes where they are, and leaves the weights unchecked. The bytes must be aligned to
  /// kTensorAlignment, and stay as they are while anything from them is alive.
  static Ref<Executable> in_place(std::span<const std::byte> bytes);
  /// The executable that saving and loading `program` would give.
  static Ref<Executable> from_program(const Program& program);

  const Program& program() const { return program_; }
  const TypeTable& types() const { return program_.types; }
  uint32_t format_version() const { return format_version_; }
  /// The whole file.
  std::span<const std::byte> bytes() const { return {file_->data(), file_->bytes()}; }

  /// The index in program().functions of an exported function, named with or without its "@". Throws an
  /// Error that lists them all if there is none.
  uint32_t find_function(std::string_view name) const;
  const FunctionInfo& function(uint32_t index) const { return program_.functions.at(index); }

  /// The kernel set that this CPU would run, or null if it can run none.
  const KernelSet* best_kernel_set() const;

  /// The kernels and constants for this CPU, linked on first use. Throws Error if the CPU can run none.
  const LinkedProgram& linked() const;

 private:
  struct Linkage;

  /// `weights` has seen the whole file, or is null if they are not to be checked.
  Executable(Ref<Storage> file, std::string origin, const WeightsChecksum* weights);
  ~Executable() override;

  Ref<Storage> file_;
  std::string origin_;  // How messages name the file.
  uint32_t format_version_ = 0;
  Program program_;
  std::unique_ptr<Linkage> linkage_;
};

/// Verifies `program` and writes it as a .rvm file, the same bytes each time. Weights go straight from their
/// tensors to the file. If this fails, what was at `path` is left as it was.
void save_program(const Program& program, const std::string& path);

}  // namespace relay
