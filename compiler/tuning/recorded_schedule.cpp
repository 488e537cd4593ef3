#include "compiler/tuning/recorded_schedule.h"

#include <algorithm>
#include <sstream>

#include "compiler/schedule/resize.h"
#include "compiler/tuning/first_release_text.h"

namespace relay::compiler {
namespace {

/// Reads leniently: the caller checks that the schedule's own text is this one.
ScheduleSizes sizes_in(const std::string& text) {
  std::istringstream words(text);
  ScheduleSizes sizes = {.rows_outermost = text.find("rows-outermost") != std::string::npos};
  std::string method;
  std::string word;
  words >> method;
  if (text.starts_with(method + " tile ")) {
    words >> word >> sizes.rows >> sizes.vectors >> word >> sizes.row_block >> sizes.panel_block >>
        sizes.depth_block;
  } else if (method == "depthwise") {
    words >> sizes.rows;
  } else if (char times = 0; words >> word >> sizes.rows >> times >> sizes.vectors >> word) {
    if (method == "product") words >> sizes.row_block >> sizes.panel_block >> sizes.depth_block;
    if (method == "winograd") words >> word >> word >> sizes.row_block;
    if (method == "attention") words >> sizes.panel_block >> sizes.depth_block;
  }
  return sizes;
}

}  // namespace

std::optional<Schedule> recorded_schedule(const std::string& text, const Kernel& kernel,
                                          std::span<const Schedule> candidates) {
  const auto is_named = [&](const Schedule& schedule) {
    return text == to_string(schedule) || is_first_release_text(text, schedule);
  };
  if (const auto named = std::ranges::find_if(candidates, is_named); named != candidates.end()) return *named;
  for (const Schedule& candidate : candidates) {
    if (auto schedule = resized(candidate, sizes_in(text), kernel); schedule && is_named(*schedule))
      return schedule;
  }
  return std::nullopt;
}

}  // namespace relay::compiler
