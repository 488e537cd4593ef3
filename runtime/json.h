#pragma once

// Parsing JSON that users supply. The document is flat and read-only, so that nothing about it recurses,
// however deep it is, and so that only json.cpp compiles the parser.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace relay {

/// A value in a JsonDocument, which must outlive it. The accessors throw an Error that says what was expected
/// and what was found; the caller adds the place.
class JsonValue {
 public:
  struct List {
    std::span<const JsonValue> items;
  };
  /// Keys and values alternate, in the file's order.
  struct Object {
    std::span<const JsonValue> entries;
  };
  /// Integers are uint64_t unless they have a sign.
  using Data = std::variant<std::nullptr_t, bool, int64_t, uint64_t, double, std::string_view, List, Object>;

  explicit JsonValue(Data data) : data_(data) {}

  template <typename T>
  const T* get_if() const {
    return std::get_if<T>(&data_);
  }
  template <typename T>
  bool is() const {
    return get_if<T>() != nullptr;
  }

  int64_t integer() const;
  std::string_view string() const;
  std::span<const JsonValue> list() const;

  struct Member {
    std::string_view key;
    const JsonValue& value;
  };
  std::vector<Member> members() const;
  /// An object's member, or null if it has none of that name.
  const JsonValue* find(std::string_view key) const;
  const JsonValue& at(std::string_view key) const;

  /// As a message names it: the value if it is a scalar, or else "a list of 3" or "an object".
  std::string describe() const;

 private:
  const Object& object() const;

  Data data_;
};

class JsonDocument {
 public:
  /// Throws an Error with the line and column of a syntax error. A byte order mark is skipped.
  explicit JsonDocument(std::string_view text);
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;

  const JsonValue& root() const { return root_; }

 private:
  class Builder;

  // Values point into the inner vectors, whose contents never move.
  std::vector<std::vector<JsonValue>> containers_;
  std::vector<std::vector<char>> strings_;
  JsonValue root_{nullptr};
};

/// `text` as a JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_quote(std::string_view text);

}  // namespace relay
