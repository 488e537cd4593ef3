#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/support/shape_error.h"

namespace relay::compiler {

/// A text file, or a named part of a binary one (an ONNX node), which has no text.
struct Source {
  explicit Source(std::string name, std::string text = {});

  std::string name;
  std::string text;
  std::vector<size_t> line_starts;
};

struct InlinedCall;

struct Location {
  std::shared_ptr<const Source> source;
  uint32_t offset = 0;
  uint32_t length = 0;
  /// Set where the code has been moved out of its own function, so that a call stack can still show that.
  std::shared_ptr<const InlinedCall> inlined = nullptr;
  /// The other places whose work is done here, once operators have been fused or merged.
  std::shared_ptr<const std::vector<Location>> fused = nullptr;
  /// On a branch that the compiler added: a sentence for listings, which says why.
  const char* remark = nullptr;

  /// Both count from 1, and are 0 where there is no text.
  int line() const;
  int column() const;
};

struct InlinedCall {
  std::string function;
  Location call;
};

/// "model.relay:14:9", or the source's name alone.
std::string to_string(const Location& location);

/// `first`, doing the work of `others` too. Each line or node counts once.
Location fused_with(Location first, std::span<const Location> others);

/// The line that the place is on, without its indentation, and cut short if it is very long.
std::string line_text(const Location& location);

/// The path of a file that a text names, which is relative to that text's own.
std::string beside(const Source& text, const std::string& path);

/// An error whose message already says where it is.
class LocatedError : public Error {
 public:
  /// Lines of `cause` after the first are notes, and are shown below the source excerpt.
  LocatedError(const Location& location, std::string_view cause, bool blames_shapes = false);

  const std::string& cause() const { return *cause_; }
  bool blames_shapes() const { return blames_shapes_; }

 private:
  std::shared_ptr<const std::string> cause_;
  bool blames_shapes_;
};

/// Whether the error is a ShapeError, or was one before it got its place.
bool blames_shapes(const Error& error);

template <typename... Args>
[[noreturn]] void fail_at(const Location& location, fmt::format_string<Args...> format, Args&&... args) {
  throw LocatedError(location, fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `step`, and puts at `location` any Error of it that has no place yet.
template <typename Step>
auto at_place(const Location& location, const Step& step) {
  try {
    return step();
  } catch (const LocatedError&) {
    throw;
  } catch (const Error& error) {
    throw LocatedError(location, error.what(), blames_shapes(error));
  }
}

}  // namespace relay::compiler
