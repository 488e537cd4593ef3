#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/kernel_abi.h"

namespace relay {

/// A shared object of kernels, loaded from memory. dlopen() would need a path, and so /proc or a writable
/// folder. The caller has checked that this CPU can run it. It holds no descriptor, so a host may close them
/// all.
class KernelLibrary {
 public:
  /// Throws Error unless the bytes load and export a table of at least `kernel_count` kernels.
  KernelLibrary(std::string_view bytes, size_t kernel_count);

  const KernelFunction* table() const { return table_; }
  /// Has the kernels tell `report` of each index that fails a check, if they can.
  void report_indices_to(IndexReport report);
  /// The type that each kernel computes in. Empty if the library does not say.
  std::vector<std::string> arithmetic() const;

 private:
  std::shared_ptr<const void> pages_;
  const KernelFunction* table_ = nullptr;
  char* report_slot_ = nullptr;
  std::string_view arithmetic_;
};

}  // namespace relay
