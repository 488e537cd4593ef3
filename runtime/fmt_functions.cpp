// The one function of libfmt that the runtime calls, compiled from fmt's headers so that nothing which runs a
// model needs that library.

#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace {

/// An inline function is emitted only if its address is taken.
[[gnu::used]] std::string (*const kVFormat)(fmt::string_view, fmt::format_args) = fmt::vformat;

}  // namespace
