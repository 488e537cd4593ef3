#pragma once

#include <span>
#include <string_view>

namespace relay {

struct KernelImport {
  std::string_view name;
  void* address;
};

/// The functions of the C library that a kernel may call. They are part of the .rvm format, so none may be
/// removed.
std::span<const KernelImport> kernel_imports();

}  // namespace relay
