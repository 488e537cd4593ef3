// A schedule as one line: "product tile 6 2 block 256 4 0 panels-outermost winograd 0 weights plain".

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "compiler/kernels/schedule.h"

namespace relay::compiler {
namespace {

constexpr std::array<std::string_view, 4> kMethods = {"product", "depthwise", "winograd", "attention"};
constexpr std::array<std::string_view, 3> kFormats = {"plain", "bf16", "int8"};
constexpr std::string_view kRowsOutermost = "rows-outermost";
constexpr std::string_view kBytes = "bytes";
constexpr std::string_view kUnpacked = "unpacked";

/// The first name's number stands for an unknown name.
template <typename Enum>
Enum named(std::span<const std::string_view> names, std::string_view name) {
  return static_cast<Enum>((std::find(names.begin(), names.end(), name) - names.begin()) % names.size());
}

}  // namespace

std::string to_string(const Schedule& schedule) {
  return fmt::format("{} tile {} {} block {} {} {} {} winograd {} weights {}",
                     kMethods[static_cast<size_t>(schedule.method)], schedule.rows, schedule.vectors,
                     schedule.row_block, schedule.panel_block, schedule.depth_block,
                     schedule.rows_outermost ? kRowsOutermost : "panels-outermost", schedule.winograd_tile,
                     schedule.byte_products ? kBytes
                     : schedule.packed      ? kFormats[static_cast<size_t>(schedule.format)]
                                            : kUnpacked);
}

std::optional<Schedule> parse_schedule(std::string_view text) {
  Schedule schedule;
  std::string method, order, weights, label;
  std::istringstream words{std::string(text)};
  words >> method >> label >> schedule.rows >> schedule.vectors >> label >> schedule.row_block >>
      schedule.panel_block >> schedule.depth_block >> order >> label >> schedule.winograd_tile >> label >>
      weights;
  schedule.method = named<Schedule::Method>(kMethods, method);
  schedule.rows_outermost = order == kRowsOutermost;
  schedule.packed = weights != kUnpacked;
  schedule.byte_products = weights == kBytes;
  schedule.format = named<WeightFormat>(kFormats, weights);
  // Whatever was misread above does not print back the same.
  if (to_string(schedule) != text) return std::nullopt;
  return schedule;
}

}  // namespace relay::compiler
