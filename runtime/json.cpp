#include "runtime/json.h"

#include <nlohmann/json.hpp>

#include "runtime/error.h"

namespace relay {

/// Receives nlohmann's SAX events.
class JsonDocument::Builder {
 public:
  explicit Builder(JsonDocument& document) : document_(document) {}

  JsonValue result() const { return pending_.at(0); }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(const std::string& text) {
    const std::vector<char>& kept = document_.strings_.emplace_back(text.begin(), text.end());
    return add(std::string_view(kept.data(), kept.size()));
  }
  bool key(const std::string& text) { return string(text); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) {
    internal_error("binary data in JSON text");
  }

  bool start_array(size_t /*size*/) { return open(); }
  bool start_object(size_t /*size*/) { return open(); }
  bool end_array() { return add(JsonValue::List{close()}); }
  bool end_object() { return add(JsonValue::Object{close()}); }

  static bool parse_error(size_t /*position*/, const std::string& /*token*/,
                          const nlohmann::json::exception& error) {
    // The message is "[exception id] cause; last read: 'bytes'", and the bytes may be many or not text.
    std::string_view message = error.what();
    message.remove_prefix(message.find("] ") + 2);
    fail("invalid JSON: {:.200}", message.substr(0, message.find("; last read")));
  }

 private:
  bool add(JsonValue::Data data) {
    pending_.emplace_back(data);
    return true;
  }

  bool open() {
    starts_.push_back(std::ssize(pending_));
    return true;
  }

  std::span<const JsonValue> close() {
    const auto first = pending_.begin() + starts_.back();
    starts_.pop_back();
    const std::span<const JsonValue> children = document_.containers_.emplace_back(first, pending_.end());
    pending_.erase(first, pending_.end());
    return children;
  }

  JsonDocument& document_;
  std::vector<JsonValue> pending_;  // The children, so far, of every open container.
  std::vector<ptrdiff_t> starts_;   // Where each open container's children start.
};

JsonDocument::JsonDocument(std::string_view text) {
  // The parser would take a zero byte for the end of the text.
  if (const size_t at = text.find('\0'); at != std::string_view::npos)
    fail("invalid JSON: byte {} is zero; the text must be UTF-8", at);
  Builder builder(*this);
  nlohmann::json::sax_parse(text, &builder);
  root_ = builder.result();
}

int64_t JsonValue::integer() const {
  if (const auto* value = get_if<int64_t>()) return *value;
  if (const auto* value = get_if<uint64_t>(); value != nullptr && *value <= INT64_MAX)
    return static_cast<int64_t>(*value);
  fail("expected an integer, found {}", describe());
}

std::string_view JsonValue::string() const {
  if (const auto* value = get_if<std::string_view>()) return *value;
  fail("expected a string, found {}", describe());
}

std::span<const JsonValue> JsonValue::list() const {
  if (const auto* value = get_if<List>()) return value->items;
  fail("expected a list, found {}", describe());
}

const JsonValue::Object& JsonValue::object() const {
  if (const auto* value = get_if<Object>()) return *value;
  fail("expected an object, found {}", describe());
}

std::vector<JsonValue::Member> JsonValue::members() const {
  const std::span<const JsonValue> entries = object().entries;
  std::vector<Member> members;
  for (size_t i = 0; i < entries.size(); i += 2) members.push_back({entries[i].string(), entries[i + 1]});
  return members;
}

const JsonValue* JsonValue::find(std::string_view key) const {
  const std::span<const JsonValue> entries = object().entries;
  const JsonValue* found = nullptr;
  for (size_t i = 0; i < entries.size(); i += 2) {
    if (entries[i].string() != key) continue;
    if (found != nullptr) fail("the key \"{}\" appears twice", key);
    found = &entries[i + 1];
  }
  return found;
}

const JsonValue& JsonValue::at(std::string_view key) const {
  if (const JsonValue* value = find(key)) return *value;
  fail("the key \"{}\" is missing", key);
}

std::string JsonValue::describe() const {
  if (const auto* value = get_if<bool>()) return fmt::format("{}", *value);
  if (const auto* value = get_if<int64_t>()) return fmt::format("{}", *value);
  if (const auto* value = get_if<uint64_t>()) return fmt::format("{}", *value);
  if (const auto* value = get_if<double>()) return nlohmann::json(*value).dump();  // 2.0, not 2
  if (const auto* value = get_if<std::string_view>()) return json_quote(value->substr(0, 60));
  if (const auto* value = get_if<List>()) return fmt::format("a list of {}", value->items.size());
  return is<Object>() ? "an object" : "null";
}

std::string json_quote(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace relay
