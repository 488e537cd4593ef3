#include "runtime/wording.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace relay {
namespace {

/// Longer names are compared only as wholes, since the distance takes quadratic time.
constexpr size_t kLongestCompared = 200;

/// The insertions, deletions, changes and swaps of neighbours that turn one text into the other.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i])) == std::tolower(static_cast<unsigned char>(b[j]));
  };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> last = row;
  std::vector<size_t> before_last = row;
  for (size_t i = 0; i < a.size(); ++i) {
    before_last.swap(last);
    last.swap(row);
    row[0] = i + 1;
    for (size_t j = 0; j < b.size(); ++j) {
      row[j + 1] = std::min({last[j] + (same(i, j) ? 0 : 1), last[j + 1] + 1, row[j] + 1});
      if (i > 0 && j > 0 && same(i, j - 1) && same(i - 1, j))
        row[j + 1] = std::min(row[j + 1], before_last[j - 1] + 1);
    }
  }
  return row.back();
}

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

/// Lower is more alike. None if nobody would mistake one for the other.
std::optional<size_t> unlikeness(std::string_view wanted, std::string_view known) {
  if (std::max(wanted.size(), known.size()) > kLongestCompared) return std::nullopt;
  const size_t allowed = (last_part(wanted).size() + 1) / 3;
  if (const size_t whole = edit_distance(wanted, known); whole <= allowed) return 2 * whole;
  // `softmax` for `nn.softmax`. The last parts of variables' names are often just "weight" or a number.
  const bool lacks_prefix = last_part(wanted) == wanted || last_part(known) == known;
  if (const size_t part = edit_distance(last_part(wanted), last_part(known)); lacks_prefix && part <= allowed)
    return 1 + (2 * part);
  // One may be short for the other.
  const auto shared = static_cast<size_t>(std::ranges::mismatch(wanted, known).in1 - wanted.begin());
  if (shared >= 4 && shared + 1 >= std::min(wanted.size(), known.size())) return 2 * kLongestCompared;
  return std::nullopt;
}

}  // namespace

std::optional<std::string> closest_name(std::string_view wanted, const std::vector<std::string>& known) {
  std::optional<std::pair<size_t, std::string>> best;
  for (const std::string& name : known) {
    const std::optional<size_t> score = unlikeness(wanted, name);
    if (score && name != wanted && (!best || std::pair(*score, name) < *best)) best = {*score, name};
  }
  return best ? std::optional(best->second) : std::nullopt;
}

std::string did_you_mean(std::string_view wanted, const std::vector<std::string>& known,
                         std::string_view prefix) {
  const std::optional<std::string> name = closest_name(wanted, known);
  return name ? std::string("\ndid you mean ").append(prefix).append(*name).append("?") : "";
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= ' ' && byte != 0x7f) {
      shown += c;
    } else {
      shown += {'\\', 'x', "0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    }
  }
  return shown;
}

}  // namespace relay
