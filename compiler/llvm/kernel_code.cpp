#include "compiler/llvm/kernel_code.h"

#include <algorithm>

#include "compiler/llvm/builder/unit.h"
#include "runtime/error.h"
#include "runtime/kernel_abi.h"

namespace relay::compiler::codegen {

KernelCode::KernelCode(const Kernel& kernel, const Target& target)
    : kernel_(kernel), target_(target), given_sizes_(kernel.sizes), check_messages_(check_messages(kernel)) {
  const Pointer table = Unit::current().function().buffers;
  for (const Buffer& buffer : kernel.buffers)
    buffers_.push_back(load_pointer(table + buffers_.size(), buffer.dtype));
}

KernelCode::KernelCode(const Kernel& stage, const KernelCode& chain, std::vector<Pointer> buffers, Band band)
    : kernel_(stage),
      target_(chain.target_),
      buffers_(std::move(buffers)),
      given_sizes_(chain.given_sizes_),
      band_(band) {}

void KernelCode::set_buffer(int slot, Pointer first) {
  if (slot >= std::ssize(buffers_)) buffers_.resize(slot + 1);
  buffers_[slot] = first;
}

Value KernelCode::size(size_t position) const {
  if (band_) position = std::ranges::find(given_sizes_, kernel_.sizes[position]) - given_sizes_.begin();
  return (Unit::current().function().sizes + position).load();
}

bool KernelCode::is_known_on_entry(const Dim& dim) const {
  std::vector<Dim> symbols = kernel_.sizes;
  collect_symbols(dim, symbols);
  return symbols.size() == kernel_.sizes.size();
}

Value KernelCode::status_of(const std::string& message) const {
  const auto found = std::find(check_messages_.begin(), check_messages_.end(), message);
  ensure(found != check_messages_.end(), "a check that the kernel does not list");
  return kFirstKernelCheck + (found - check_messages_.begin());
}

}  // namespace relay::compiler::codegen
