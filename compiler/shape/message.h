#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/shape/dim.h"

namespace relay::compiler {

/// An error's text with sizes in it. A compile error shows them as symbols, a run-time error as numbers.
class Message {
 public:
  using Piece = std::variant<std::string, Dim>;

  Message() = default;

  /// Each `{}` in `format` takes the next argument: text, an integer, a Dim or a Shape.
  template <typename... Args>
  explicit Message(std::string_view format, const Args&... args) {
    ((format = append_until_placeholder(format), append(args)), ...);
    append(format);
  }

  void append(std::string_view text);
  void append(const Dim& dim);
  void append(std::span<const Dim> shape);

  std::vector<Piece> pieces;

 private:
  std::string_view append_until_placeholder(std::string_view format);
};

/// The message of a failed check of an index, with its figures, as the VM words it.
Message index_message(std::string_view text, const Dim& index, const Dim& length);

std::string to_string(const Message& message);
Message substitute(const Message& message, const SymbolMap& replacement);

/// Something that must hold of sizes, and what to say if it does not.
struct Requirement {
  Dim condition;
  Message message;
};

}  // namespace relay::compiler
