#pragma once

#include <vector>

#include "compiler/llvm/builder/memory.h"
#include "compiler/llvm/expr/dependencies.h"
#include "compiler/schedule/target.h"
#include "compiler/tir/kernel.h"

namespace relay::compiler::codegen {

/// The kernel function that is being generated. A generator emits its body; falling off the end succeeds.
class KernelCode {
 public:
  /// Reads the function's arguments.
  KernelCode(const Kernel& kernel, const Target& target);

  /// Some consecutive rows of a contraction's result.
  struct Band {
    Value first;
    Value count;
  };
  /// For a stage of a chain, which computes only a band.
  KernelCode(const Kernel& stage, const KernelCode& chain, std::vector<Pointer> buffers, Band band);

  const Kernel& kernel() const { return kernel_; }
  const Target& target() const { return target_; }

  const std::optional<Band>& band() const { return band_; }

  /// The first element of a buffer, with the buffer's type.
  Pointer buffer(int slot) const { return buffers_.at(slot); }
  /// The slot of the first output.
  int output_slot() const { return kernel_.input_count; }
  /// Gives a loop nest's temporary its memory.
  void set_buffer(int slot, Pointer first);
  /// The value of the kernel's size with this position.
  Value size(size_t position) const;
  /// Whether `dim` depends on the kernel's sizes alone.
  bool is_known_on_entry(const Dim& dim) const;
  /// The status that reports the check or assertion with this message.
  Value status_of(const std::string& message) const;

  Dependencies& dependencies() { return dependencies_; }

 private:
  const Kernel& kernel_;
  const Target& target_;
  std::vector<Pointer> buffers_;
  /// The function's sizes, in their order.
  std::span<const Dim> given_sizes_;
  std::optional<Band> band_;
  std::vector<std::string> check_messages_;
  Dependencies dependencies_;
};

}  // namespace relay::compiler::codegen
