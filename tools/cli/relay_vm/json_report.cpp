#include "tools/cli/relay_vm/json_report.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "tools/cli/common/console.h"

namespace relay {

Json json_figure(double value) {
  const std::string digits = fmt::format("{:.6g}", value);
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

Json json_mean_count(double value) {
  return value == std::trunc(value) ? Json(static_cast<int64_t>(value)) : Json(value);
}

std::string json_line(const Json& value) {
  // The library writes spaces only together with line breaks, and escapes any line break inside a string.
  std::string line;
  for (const char letter : value.dump(0, ' ', false, Json::error_handler_t::replace)) {
    if (letter != '\n') {
      line += letter;
    } else if (line.ends_with(',')) {
      line += ' ';
    }
  }
  return line;
}

void print_json_line(const Json& value) { print(json_line(value) + "\n"); }

}  // namespace relay
