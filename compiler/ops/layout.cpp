// TVM's layout strings.

#include <algorithm>

#include "compiler/ops/common.h"

namespace relay::compiler {
namespace {

constexpr int64_t kMaxFactor = int64_t{1} << 31;

bool is_inner(char letter) { return letter >= 'a' && letter <= 'z'; }
char outer_of(char letter) { return static_cast<char>(letter - 'a' + 'A'); }
char inner_of(char letter) { return static_cast<char>(letter - 'A' + 'a'); }

struct Layout {
  explicit Layout(std::string_view text) {
    int64_t factor = 0;
    for (const char letter : text) {
      if (letter >= '0' && letter <= '9' && factor < kMaxFactor) {
        factor = factor * 10 + (letter - '0');
        continue;
      }
      const bool outer = letter >= 'A' && letter <= 'Z';
      const bool valid = outer ? factor == 0 : is_inner(letter) && factor > 0;
      if (!valid || has(letter)) fail("cannot read the layout \"{}\"", text);
      letters += letter;
      if (outer) whole_axes += letter;
      factors.push_back(std::exchange(factor, 0));
    }
    const auto orphan = [&](char letter) { return is_inner(letter) && !has(outer_of(letter)); };
    if (factor != 0 || std::ranges::any_of(letters, orphan)) fail("cannot read the layout \"{}\"", text);
  }

  bool has(char letter) const { return letters.find(letter) != std::string::npos; }

  /// The letters in the order of `axes`, each inner part straight after its outer part.
  std::string grouped(std::string_view axes) const {
    std::string order;
    for (const char axis : axes) {
      order += axis;
      if (has(inner_of(axis))) order += inner_of(axis);
    }
    return order;
  }

  std::string letters;
  std::string whole_axes;
  std::vector<int64_t> factors;
};

Value reorder(Builder& b, Value x, std::string_view from, std::string_view to) {
  if (from == to) return x;
  core::Axes axes;
  for (const char letter : to) axes.push_back(static_cast<int64_t>(from.find(letter)));
  return core::transpose(b, x, axes);
}

}  // namespace

Value change_layout(Builder& b, Value x, std::string_view from, std::string_view to) {
  const Layout source(from);
  const Layout target(to);
  if (!std::ranges::is_permutation(source.whole_axes, target.whole_axes)) {
    fail("cannot convert the layout \"{}\" to \"{}\"", from, to);
  }
  if (std::ssize(source.letters) != b.rank(x)) {
    fail("cannot give the layout \"{}\" to a tensor of shape {}", from, to_string(b.shape(x)));
  }
  if (source.letters == source.whole_axes && target.letters == target.whole_axes) {
    return reorder(b, x, from, to);
  }

  Shape split;
  for (const char axis : target.whole_axes) {
    Dim length = b.shape(x)[source.letters.find(axis)];
    if (source.has(inner_of(axis))) length = length * b.shape(x)[source.letters.find(inner_of(axis))];
    if (!target.has(inner_of(axis))) {
      split.push_back(length);
      continue;
    }
    const int64_t factor = target.factors[target.letters.find(inner_of(axis))];
    b.require(equal(floor_mod(length, factor), 0), "cannot split an axis of length {} by {}", length, factor);
    split.insert(split.end(), {floor_div(length, factor), factor});
  }
  const Value grouped = reorder(b, x, source.letters, source.grouped(target.whole_axes));
  return reorder(b, core::reshape(b, grouped, split), target.grouped(target.whole_axes), target.letters);
}

std::string spatial_letters(int count) { return std::string("DHW").substr(3 - count); }
std::string channels_last(int count) { return "N" + spatial_letters(count) + "C"; }
std::string channels_first(int count) { return "NC" + spatial_letters(count); }

}  // namespace relay::compiler
