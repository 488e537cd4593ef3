#pragma once

// Lists and counts, as messages and listings write them.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace relay {

/// "a, b, c", from `show(item)` for each item. `show` gives text or an integer, and may be a member.
template <typename Items, typename Show = std::identity>
std::string comma_separated(const Items& items, Show show = {}) {
  std::string text;
  const char* separator = "";
  for (const auto& item : items) {
    text += std::exchange(separator, ", ");
    if constexpr (std::is_integral_v<std::decay_t<decltype(std::invoke(show, item))>>) {
      text += std::to_string(std::invoke(show, item));
    } else {
      text += std::invoke(show, item);
    }
  }
  return text;
}

/// The same, or "none".
template <typename Items, typename Show = std::identity>
std::string list_or_none(const Items& items, Show show = {}) {
  return items.empty() ? "none" : comma_separated(items, show);
}

/// "1 field", "2 fields".
inline std::string count_of(size_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

/// The known name that was most likely meant, if any is close.
std::optional<std::string> closest_name(std::string_view wanted, const std::vector<std::string>& known);

/// A further line for an error, "\ndid you mean %x?", or nothing. `prefix` goes before the name.
std::string did_you_mean(std::string_view wanted, const std::vector<std::string>& known,
                         std::string_view prefix = {});

/// Text from a model, with its control characters spelled out, so that it cannot steer a terminal.
std::string printable(std::string_view text);

}  // namespace relay
