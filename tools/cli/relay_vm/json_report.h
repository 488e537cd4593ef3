#pragma once

// What the reports of `--json` and `--trace` share.

#include <nlohmann/json.hpp>
#include <string>

namespace relay {

/// Its members stay in the order in which they were added.
using Json = nlohmann::ordered_json;

/// A measured figure, to six digits. It is null unless it is finite.
Json json_figure(double value);

/// A count for one run, which is an integer unless the runs differed.
Json json_mean_count(double value);

/// A list of `to_json(item)` for each item.
template <typename Items, typename ToJson>
Json json_list(const Items& items, ToJson to_json) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(to_json(item));
  return list;
}

/// The value on one line, with a space after each comma and colon. Bytes that are not UTF-8 become U+FFFD.
std::string json_line(const Json& value);

void print_json_line(const Json& value);

}  // namespace relay
