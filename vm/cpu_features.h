#pragma once

#include <string_view>

namespace relay {

/// "x86-64" or "aarch64".
std::string_view host_architecture();

/// Whether this CPU and its operating system support a feature, named as LLVM names it: "avx2",
/// "avx512f", "neon". A name that this version does not know is not supported.
bool host_supports(std::string_view feature);

/// Whether host_supports can test for the feature on that architecture. A kernel set may use only these.
bool is_known_cpu_feature(std::string_view architecture, std::string_view feature);

}  // namespace relay
