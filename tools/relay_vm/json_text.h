#pragma once

// Small JSON reports, built from the text of their parts.

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "runtime/error.h"
#include "runtime/json.h"

namespace relay {

inline std::string json_number(double value) {
  return std::isfinite(value) ? fmt::format("{:.6g}", value) : "null";
}

/// A list of `to_json(item)` for each item.
template <typename Items, typename ToJson>
std::string json_list(const Items& items, ToJson to_json) {
  std::string text = "[";
  for (const auto& item : items) text += (text.size() == 1 ? "" : ", ") + to_json(item);
  return text + "]";
}

/// An object of keys and their values' JSON.
inline std::string json_object(const std::vector<std::pair<std::string_view, std::string>>& members) {
  std::string text = "{";
  for (const auto& [key, value] : members)
    text += fmt::format("{}\"{}\": {}", text.size() == 1 ? "" : ", ", key, value);
  return text + "}";
}

}  // namespace relay
