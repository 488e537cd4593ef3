#include "compiler/support/location.h"

#include <algorithm>
#include <filesystem>

namespace relay::compiler {
namespace {

/// Lines that TVM prints run to thousands of characters; an excerpt shows this many on each side.
constexpr size_t kExcerptReach = 60;
/// More would not help a reader.
constexpr size_t kMaxFusedPlaces = 64;

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

size_t display_width(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continues_character);
}

std::string excerpt(const Location& location) {
  const int line = location.line();
  if (line == 0) return {};
  const std::string_view text = location.source->text;
  const size_t offset = std::min<size_t>(location.offset, text.size());
  const size_t line_start = location.source->line_starts[line - 1];
  const size_t line_end = std::min(text.find_first_of("\r\n", offset), text.size());
  size_t start = offset - line_start > kExcerptReach ? offset - kExcerptReach : line_start;
  size_t end = std::min(line_end, offset + kExcerptReach);
  while (start < offset && continues_character(text[start])) ++start;
  while (end < line_end && continues_character(text[end])) ++end;

  const std::string_view cut = start > line_start ? "..." : "";
  std::string shown =
      fmt::format("{}{}{}", cut, text.substr(start, end - start), end < line_end ? "..." : "");
  std::ranges::replace_if(shown, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  const size_t indent = cut.size() + display_width(text.substr(start, offset - start));
  const size_t marked = display_width(text.substr(offset, std::min<size_t>(location.length, end - offset)));
  const std::string number = std::to_string(line);
  return fmt::format("\n  {} | {}\n  {} | {}^{}", number, shown, std::string(number.size(), ' '),
                     std::string(indent, ' '), std::string(std::max<size_t>(marked, 1) - 1, '~'));
}

std::string render(const Location& location, std::string_view cause) {
  const size_t first_line = std::min(cause.find('\n'), cause.size());
  std::string text = location.source ? to_string(location) + ": error: " : "error: ";
  text += cause.substr(0, first_line);
  text += excerpt(location);
  for (const char c : cause.substr(first_line)) {
    text += c;
    if (c == '\n') text += "  ";
  }
  return text;
}

}  // namespace

Source::Source(std::string name, std::string text) : name(std::move(name)), text(std::move(text)) {
  if (this->text.empty()) return;
  line_starts.push_back(0);
  for (size_t at = this->text.find('\n'); at != std::string::npos; at = this->text.find('\n', at + 1)) {
    line_starts.push_back(at + 1);
  }
}

int Location::line() const {
  if (!source) return 0;
  return static_cast<int>(std::ranges::upper_bound(source->line_starts, offset) -
                          source->line_starts.begin());
}

int Location::column() const {
  const int number = line();
  return number == 0 ? 0 : static_cast<int>(offset - source->line_starts[number - 1]) + 1;
}

std::string to_string(const Location& location) {
  if (!location.source) return {};
  if (location.line() == 0) return location.source->name;
  return fmt::format("{}:{}:{}", location.source->name, location.line(), location.column());
}

Location fused_with(Location first, std::span<const Location> others) {
  std::vector<Location> all = first.fused ? *first.fused : std::vector<Location>();
  const auto add = [&](const Location& place) {
    const auto is_same = [&](const Location& other) {
      return other.source == place.source && other.line() == place.line();
    };
    if (place.source && all.size() < kMaxFusedPlaces && !is_same(first) && std::ranges::none_of(all, is_same))
      all.push_back({place.source, place.offset, place.length});
  };
  for (const Location& other : others) {
    add(other);
    if (other.fused) std::ranges::for_each(*other.fused, add);
  }
  if (!all.empty()) first.fused = std::make_shared<const std::vector<Location>>(std::move(all));
  return first;
}

std::string line_text(const Location& location) {
  const int line = location.line();
  if (line == 0) return {};
  std::string_view text =
      std::string_view(location.source->text).substr(location.source->line_starts[line - 1]);
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  size_t end = std::min(text.size(), 2 * kExcerptReach);
  if (const size_t line_end = text.substr(0, end + 1).find_first_of("\r\n");
      line_end != std::string_view::npos)
    return std::string(text.substr(0, line_end));
  if (end == text.size()) return std::string(text);
  while (end > 0 && continues_character(text[end])) --end;
  return std::string(text.substr(0, end)) + "...";
}

std::string beside(const Source& text, const std::string& path) {
  std::string whole = path.starts_with('/') ? path : text.name.substr(0, text.name.rfind('/') + 1) + path;
  // Reading a pipe or a device might never end.
  if (std::error_code missing; std::filesystem::is_other(whole, missing))
    fail("{} is not a regular file", whole);
  return whole;
}

LocatedError::LocatedError(const Location& location, std::string_view cause, bool blames_shapes)
    : Error(render(location, cause)),
      cause_(std::make_shared<const std::string>(cause)),
      blames_shapes_(blames_shapes) {}

bool blames_shapes(const Error& error) {
  const auto* located = dynamic_cast<const LocatedError*>(&error);
  return located != nullptr ? located->blames_shapes() : dynamic_cast<const ShapeError*>(&error) != nullptr;
}

}  // namespace relay::compiler
