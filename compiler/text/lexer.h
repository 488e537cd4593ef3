#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "compiler/support/location.h"

namespace relay::compiler::text {

struct Token {
  enum class Kind : uint8_t {
    End,         // also `#[metadata]`, which ends the code
    Identifier,  // may hold dots, as `nn.dense` does
    Local,       // `%` and all that could belong to the name; only the names in scope tell where it ends
    Global,      // `@` and a name
    Number,      // with its suffix
    String,
    Symbol,
  };

  Kind kind = Kind::End;
  std::string_view text;
  uint32_t offset = 0;
};

/// Reads tokens on demand. Copy it to look ahead.
class Lexer {
 public:
  explicit Lexer(std::shared_ptr<const Source> source, uint32_t offset = 0);

  const Token& peek() const { return token_; }
  Token peek_second() const;
  Token next();
  /// Takes `length` characters in place of the next token.
  void take_prefix(size_t length);
  /// Takes the Local token that comes next, as a name that is being defined. If an annotation follows, the
  /// name runs up to that, whatever spaces and punctuation it holds.
  Token next_defined_name();
  void jump_to(uint32_t offset);

  bool at(Token::Kind kind) const { return token_.kind == kind; }
  bool at(std::string_view text) const { return token_.text == text; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// `what` describes the token, for the error.
  Token expect(Token::Kind kind, std::string_view what);
  [[noreturn]] void fail_expecting(std::string_view what) const;

  /// Calls `item` for each of a list's items, which commas separate and may end, then takes `close`.
  template <typename Item>
  void list_until(std::string_view close, const Item& item) {
    while (!accept(close)) {
      item();
      if (!at(close) && !accept(",")) fail_expecting(fmt::format("',' or '{}'", close));
    }
  }
  /// Skips to the next comma or closing bracket that is outside any bracket opened on the way.
  void skip_item();

  Location location() const { return location_of(token_); }
  Location location_of(const Token& token) const;
  const Source& source() const { return *source_; }

  /// Counts a level of nesting for as long as it lives, and refuses too many.
  class Nesting {
   public:
    explicit Nesting(Lexer& lexer);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --lexer_.depth_; }

   private:
    Lexer& lexer_;
  };

  /// Reads elsewhere for as long as it lives, as one more level of nesting.
  class Detour {
   public:
    Detour(Lexer& lexer, std::shared_ptr<const Source> source, uint32_t offset);
    Detour(const Detour&) = delete;
    Detour& operator=(const Detour&) = delete;
    ~Detour();

   private:
    Nesting nesting_;
    Lexer& lexer_;
    std::shared_ptr<const Source> source_;
    Token token_;
  };

 private:
  Token scan(size_t position) const;
  size_t skip_space(size_t position) const;
  size_t end_of_comment(size_t start) const;
  size_t end_of_string(size_t start) const;

  std::shared_ptr<const Source> source_;
  Token token_;
  int depth_ = 0;
};

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
constexpr bool is_word_character(char c) { return is_letter(c) || is_digit(c); }

/// The text of a string literal, and back.
std::string unquote(std::string_view literal);
std::string quote(std::string_view text);

/// The name in a Global token, or in a Local one that is quoted.
std::string name_of(const Token& token);

}  // namespace relay::compiler::text
