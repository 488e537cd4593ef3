#pragma once

#include <string_view>

namespace relay {

/// "x86-64" or "aarch64".
std::string_view host_architecture();

/// Whether this CPU and its operating system support a feature, named as LLVM names it: "avx2",
/// "avx512f", "neon". A name that this version does not know is not supported, so a kernel set may use
/// only those that cpu_features.cpp lists. Asking about AMX also asks Linux for permission to use it.
bool host_supports(std::string_view feature);

}  // namespace relay
