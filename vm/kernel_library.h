#pragma once

#include <memory>
#include <string_view>

#include "runtime/kernel_abi.h"

namespace relay {

/// A shared object of kernels, loaded from memory. The caller has checked that this CPU can run it.
class KernelLibrary {
 public:
  /// Throws Error unless the bytes load and export a table of at least `kernel_count` kernels.
  KernelLibrary(std::string_view bytes, size_t kernel_count);

  const KernelFunction* table() const { return table_; }

 private:
  struct Descriptor {
    int number;
    ~Descriptor();
  };
  struct Unloader {
    void operator()(void* handle) const;
  };

  // The descriptor is closed last. The C library knows a loaded object by its path, which holds the
  // descriptor's number, so a number that was reused early would give the next model these kernels.
  Descriptor descriptor_;
  std::unique_ptr<void, Unloader> handle_;
  const KernelFunction* table_ = nullptr;
};

}  // namespace relay
