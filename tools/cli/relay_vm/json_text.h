#pragma once

// Small JSON reports, built from the text of their parts.

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "runtime/error.h"
#include "runtime/json.h"
#include "runtime/wording.h"

namespace relay {

inline std::string json_number(double value) {
  return std::isfinite(value) ? fmt::format("{:.6g}", value) : "null";
}

/// A list of `to_json(item)` for each item.
template <typename Items, typename ToJson>
std::string json_list(const Items& items, ToJson to_json) {
  return "[" + comma_separated(items, to_json) + "]";
}

/// An object of keys and their values' JSON.
inline std::string json_object(const std::vector<std::pair<std::string_view, std::string>>& members) {
  const auto show = [](const auto& member) { return fmt::format("\"{}\": {}", member.first, member.second); };
  return "{" + comma_separated(members, show) + "}";
}

}  // namespace relay
