#include "compiler/shape/message.h"

#include "runtime/error.h"

namespace relay::compiler {

void Message::append(std::string_view text) {
  if (text.empty()) return;
  if (pieces.empty() || !std::holds_alternative<std::string>(pieces.back()))
    pieces.emplace_back(std::string());
  std::get<std::string>(pieces.back()) += text;
}

void Message::append(const Dim& dim) {
  if (dim.is_constant() || dim.is_any()) {
    append(to_string(dim));
  } else {
    pieces.emplace_back(dim);
  }
}

void Message::append(std::span<const Dim> shape) {
  append("(");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis > 0) append(", ");
    append(shape[axis]);
  }
  append(")");
}

std::string_view Message::append_until_placeholder(std::string_view format) {
  const size_t placeholder = format.find("{}");
  ensure(placeholder != std::string_view::npos, "a message has more arguments than places for them");
  append(format.substr(0, placeholder));
  return format.substr(placeholder + 2);
}

Message index_message(std::string_view text, const Dim& index, const Dim& length) {
  return Message("{}: it is {}, and the length is {}", text, index, length);
}

std::string to_string(const Message& message) {
  std::string text;
  for (const Message::Piece& piece : message.pieces) {
    const Dim* dim = std::get_if<Dim>(&piece);
    text += dim != nullptr ? to_string(*dim) : std::get<std::string>(piece);
  }
  return text;
}

Message substitute(const Message& message, const SymbolMap& replacement) {
  Shape dims;
  for (const Message::Piece& piece : message.pieces) {
    if (const Dim* dim = std::get_if<Dim>(&piece)) dims.push_back(*dim);
  }
  dims = substitute(dims, replacement);
  auto next = dims.begin();
  Message result;
  for (const Message::Piece& piece : message.pieces) {
    if (std::holds_alternative<Dim>(piece)) {
      result.append(*next++);
    } else {
      result.append(std::get<std::string>(piece));
    }
  }
  return result;
}

}  // namespace relay::compiler
