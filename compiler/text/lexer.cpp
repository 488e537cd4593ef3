#include "compiler/text/lexer.h"

#include <charconv>
#include <utility>

#include "compiler/support/limits.h"

namespace relay::compiler::text {
namespace {

using Kind = Token::Kind;

// These read the NUL after the last character, which ends every run.

size_t end_of_word(const std::string& text, size_t i) {
  while (is_word_character(text[i]) || (text[i] == '.' && is_letter(text[i + 1]))) ++i;
  return i;
}

bool is_beyond_ascii(char c) { return static_cast<unsigned char>(c) >= 0x80; }

/// TVM prints names as the frameworks gave them: `%conv1.weight`, `%onnx::Conv_5`, `%model/dense/bias:0`.
size_t end_of_local(const std::string& text, size_t i) {
  for (;; ++i) {
    const char c = text[i];
    if (is_word_character(c) || is_beyond_ascii(c) || c == '.' || c == '-') continue;
    if (c == '/' && text[i + 1] != '*' && text[i + 1] != '/') continue;
    if (c == ':' && (is_digit(text[i + 1]) || text[i + 1] == ':' || text[i - 1] == ':')) continue;
    return i;
  }
}

/// TVM's importers keep any name, even `%input image` or `%dense/MatMul;dense/BiasAdd`, and it prints them
/// without quotes. Where one is defined, `: ` and its type follow. This gives the end of such a name, or 0.
size_t end_of_annotated_name(const std::string& text, size_t start) {
  std::string open_brackets;
  for (size_t i = start;; ++i) {
    const char c = text[i];
    const auto at = [&](std::string_view mark) { return text.compare(i, mark.size(), mark) == 0; };
    if (static_cast<unsigned char>(c) < ' ' || c == '%' || c == '"' || c == '{' || c == '}') return 0;
    if (c == '(' || c == '[') open_brackets += c == '(' ? ')' : ']';
    if (c == ')' || c == ']') {
      if (!open_brackets.ends_with(c)) return 0;
      open_brackets.pop_back();
    }
    if (c == '/' && (at("//") || at("/*"))) return 0;
    if (c == ' ' && at(" = ")) return 0;
    if ((c == ':' && at(": ")) || (c == ' ' && at(" {virtual_device"))) {
      return open_brackets.empty() && text[i - 1] != ' ' ? i : 0;
    }
  }
}

size_t end_of_number(const std::string& text, size_t i) {
  while (is_digit(text[i])) ++i;
  if (text[i] == '.') ++i;
  while (is_digit(text[i])) ++i;
  if ((text[i] == 'e' || text[i] == 'E') && (text[i + 1] == '+' || text[i + 1] == '-')) i += 2;
  while (is_word_character(text[i])) ++i;
  return i;
}

size_t end_of_symbol(const std::string& text, size_t i) {
  if (text[i] == '.' && text.compare(i, 3, "...") == 0) return i + 3;
  const std::string_view rest = std::string_view(text).substr(i, 2);
  for (const std::string_view pair :
       {"->", "=>", "==", "!=", "<=", ">=", "&&", "||", "+=", "-=", "*=", "#["}) {
    if (text[i] == pair[0] && rest == pair) return i + 2;
  }
  if (!is_beyond_ascii(text[i])) return i + 1;
  while (is_beyond_ascii(text[i])) ++i;
  return i;
}

}  // namespace

Lexer::Lexer(std::shared_ptr<const Source> source, uint32_t offset)
    : source_(std::move(source)), token_(scan(offset)) {}

Token Lexer::peek_second() const { return scan(token_.offset + token_.text.size()); }

Token Lexer::next() { return std::exchange(token_, peek_second()); }

void Lexer::take_prefix(size_t length) { token_ = scan(token_.offset + length); }

Token Lexer::next_defined_name() {
  const size_t end = token_.text[1] == '"' ? 0 : end_of_annotated_name(source_->text, token_.offset + 1);
  if (end > token_.offset + token_.text.size())
    token_.text = std::string_view(source_->text).substr(token_.offset, end - token_.offset);
  return next();
}

void Lexer::jump_to(uint32_t offset) { token_ = scan(offset); }

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  next();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("'{}'", text));
}

Token Lexer::expect(Kind kind, std::string_view what) {
  if (!at(kind)) fail_expecting(what);
  return next();
}

void Lexer::fail_expecting(std::string_view what) const {
  if (at(Kind::End)) fail_at(location(), "expected {}, but the text ends here", what);
  const std::string_view found = token_.text.substr(0, 40);
  const bool printable = static_cast<unsigned char>(found[0]) >= ' ';
  fail_at(location(), "expected {}, but found '{}'", what, printable ? std::string(found) : quote(found));
}

void Lexer::skip_item() {
  for (int64_t depth = 0; !at(Kind::End); next()) {
    if (at("(") || at("[") || at("{")) ++depth;
    if ((at(")") || at("]") || at("}")) && --depth < 0) return;
    if (at(",") && depth == 0) return;
  }
}

Location Lexer::location_of(const Token& token) const {
  return {source_, token.offset, static_cast<uint32_t>(token.text.size())};
}

Lexer::Nesting::Nesting(Lexer& lexer) : lexer_(lexer) {
  if (lexer.depth_ == kMaxNesting) {
    fail_at(lexer.location(), "this is nested more than {} deep\nname the inner parts with let", kMaxNesting);
  }
  ++lexer.depth_;
}

Lexer::Detour::Detour(Lexer& lexer, std::shared_ptr<const Source> source, uint32_t offset)
    : nesting_(lexer), lexer_(lexer), source_(lexer.source_), token_(lexer.token_) {
  lexer.token_ = Lexer(source, offset).token_;
  lexer.source_ = std::move(source);
}

Lexer::Detour::~Detour() {
  lexer_.source_ = std::move(source_);
  lexer_.token_ = token_;
}

Token Lexer::scan(size_t position) const {
  const std::string& text = source_->text;
  const size_t start = skip_space(position);
  if (start >= UINT32_MAX) fail("{}: the text before #[metadata] may not exceed 4 GB", source_->name);
  const auto token = [&](Kind kind, size_t end) {
    return Token{kind, std::string_view(text).substr(start, end - start), static_cast<uint32_t>(start)};
  };
  const char first = text[start];
  if (start == text.size() || (first == '#' && text.compare(start, 11, "#[metadata]") == 0)) {
    return token(Kind::End, start);
  }
  if (is_letter(first)) return token(Kind::Identifier, end_of_word(text, start));
  if (is_digit(first)) return token(Kind::Number, end_of_number(text, start));
  if (first == '"') return token(Kind::String, end_of_string(start));
  if (first == '%' || first == '@') {
    const Kind kind = first == '%' ? Kind::Local : Kind::Global;
    const char second = text[start + 1];
    if (second == '"') return token(kind, end_of_string(start + 1));
    if (is_word_character(second) || is_beyond_ascii(second)) {
      return token(kind, end_of_local(text, start + 1));
    }
  }
  return token(Kind::Symbol, end_of_symbol(text, start));
}

size_t Lexer::skip_space(size_t position) const {
  const std::string& text = source_->text;
  while (true) {
    const char c = text[position];
    if (c == ' ' || c == '\n' || c == '\r' || c == '\t') {
      ++position;
    } else if (c == '/' && text[position + 1] == '/') {
      position = std::min(text.find_first_of("\r\n", position), text.size());
    } else if (c == '/' && text[position + 1] == '*') {
      position = end_of_comment(position);
    } else {
      return position;
    }
  }
}

size_t Lexer::end_of_comment(size_t start) const {
  const char* text = source_->text.c_str();
  const size_t size = source_->text.size();
  int64_t depth = 0;
  for (size_t i = start; i < size; ++i) {
    if (text[i] == '/' && text[i + 1] == '*') {
      ++depth;
      ++i;
    } else if (text[i] == '*' && text[i + 1] == '/') {
      if (--depth == 0) return i + 2;
      ++i;
    }
  }
  fail_at({source_, static_cast<uint32_t>(start), 2}, "this comment never ends");
}

size_t Lexer::end_of_string(size_t start) const {
  const std::string& text = source_->text;
  for (size_t i = start + 1; i < text.size() && text[i] != '\n'; ++i) {
    if (text[i] == '"') return i + 1;
    if (text[i] == '\\') ++i;
  }
  fail_at({source_, static_cast<uint32_t>(start), 1}, "this string does not end on its line");
}

std::string unquote(std::string_view literal) {
  const std::string_view inner = literal.substr(1, literal.size() - 2);
  std::string text;
  for (size_t i = 0; i < inner.size(); ++i) {
    const std::string_view rest = inner.substr(i, 4);
    uint8_t byte = 0;
    if (rest.starts_with("\\\\") || rest.starts_with("\\\"")) {
      text += inner[++i];
    } else if (rest.starts_with("\\x") && rest.size() == 4 &&
               std::from_chars(rest.data() + 2, rest.data() + 4, byte, 16).ptr == rest.data() + 4) {
      text += static_cast<char>(byte);
      i += 3;
    } else {
      text += inner[i];
    }
  }
  return text;
}

std::string quote(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') literal += '\\';
    const auto byte = static_cast<unsigned char>(c);
    literal += byte < ' ' || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return literal + '"';
}

std::string name_of(const Token& token) {
  const std::string_view name = token.text.substr(1);
  return name.starts_with('"') ? unquote(name) : std::string(name);
}

}  // namespace relay::compiler::text
