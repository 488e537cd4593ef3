#pragma once

#include "runtime/error.h"

namespace relay::compiler {

/// An operator is given shapes for which it has no meaning. Other Errors would remain with any shapes, or say
/// what the compiler lacks.
class ShapeError : public Error {
 public:
  using Error::Error;
};

template <typename... Args>
[[noreturn]] void fail_shapes(fmt::format_string<Args...> format, Args&&... args) {
  throw ShapeError(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace relay::compiler
