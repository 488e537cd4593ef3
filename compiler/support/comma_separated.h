#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace relay::compiler {

/// "a, b, c", where `show` gives each item's text. It is called on the items in order.
template <typename Items, typename Show = std::identity>
std::string comma_separated(const Items& items, const Show& show = {}) {
  std::string text;
  std::string_view separator;
  for (const auto& item : items) {
    text += std::exchange(separator, ", ");
    text += std::invoke(show, item);
  }
  return text;
}

}  // namespace relay::compiler
