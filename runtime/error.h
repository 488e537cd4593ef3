#pragma once

#include <fmt/core.h>

#include <source_location>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace relay {

/// A user's mistake: a bad model, input or run. The message says where, what, and what would fit.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A broken invariant: a fault of ours.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] void internal_error(std::string_view what,
                                 std::source_location where = std::source_location::current());

/// Checks an invariant, in every build.
inline void ensure(bool holds, std::string_view what,
                   std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    internal_error(what, where);
  }
}

}  // namespace relay
