#include "compiler/onnx/sizes.h"

#include <algorithm>

#include "compiler/onnx/branches.h"
#include "compiler/ops/common.h"
#include "compiler/support/limits.h"

namespace relay::compiler::onnx {

bool is_made_of_sizes(const Dim& value) {
  for (const Term& term : value.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (atom->kind == AtomKind::Select || atom->kind == AtomKind::Less || atom->kind == AtomKind::Equal) {
        return provably(value >= 0);
      }
    }
  }
  std::vector<Dim> symbols;
  collect_symbols(value, symbols);
  return provably(value >= 0) ||
         (!symbols.empty() && std::ranges::all_of(symbols, [](const Dim& s) { return s.bounds().low >= 0; }));
}

Dim as_size(Builder& b, const Dim& value) {
  b.require(value >= 0, "a size cannot be {}", value);
  return is_made_of_sizes(value) ? value : max(value, 0);
}

Shape as_sizes(Builder& b, Shape values) {
  for (Dim& value : values) value = as_size(b, value);
  return values;
}

int64_t list_length(Var list) {
  constexpr int64_t kLongestOpenList = 8;
  Builder& b = list.builder();
  const Dim length = list.size();
  if (const auto known = length.constant()) return *known;
  const int64_t most = std::min(length.bounds().high, kLongestOpenList);
  b.require(
      length <= most,
      "a list of sizes or axes has {} entries, and the limit is {} where only the run knows their number",
      length, most);
  for (int64_t count = 0; count < most; ++count) {
    if (provably(length <= count) || decide(b, equal(length, count))) return count;
  }
  return most;
}

Shape sub_shape(const Shape& shape, int begin, int end) {
  if (begin < 0 || begin > end || end > std::ssize(shape))
    fail_shapes("the shape {} has too few axes", to_string(shape));
  return {shape.begin() + begin, shape.begin() + end};
}

Dim entry_at(const Shape& shape, const Dim& index) {
  Dim entry = shape.empty() ? Dim(1) : shape.back();
  for (int i = static_cast<int>(shape.size()) - 2; i >= 0; --i)
    entry = select(equal(index, i), shape[i], entry);
  return entry;
}

Shape around_axis(const Shape& shape, const Dim& axis) {
  Dim outer = 1;
  Dim inner = 1;
  for (int i = 0; i < std::ssize(shape); ++i) {
    outer = outer * select(axis > i, shape[i], 1);
    inner = inner * select(axis < i, shape[i], 1);
  }
  return {outer, entry_at(shape, axis), inner};
}

AxisSet::AxisSet(Builder& b, const Shape& axes, int rank) : b_(b), rank_(rank) {
  if (std::max<int64_t>(rank, std::ssize(axes)) > kMaxRank)
    fail("a tensor cannot have over {} axes", kMaxRank);
  for (const Dim& axis : axes) axes_.push_back(normalize_axis(b, axis, rank));
}

std::optional<std::vector<int64_t>> AxisSet::known() const {
  auto axes = constant_shape(axes_);
  if (axes) {
    std::ranges::sort(*axes);
    axes->erase(std::unique(axes->begin(), axes->end()), axes->end());
  }
  return axes;
}

Dim AxisSet::contains(int axis) const {
  Dim found = 0;
  for (const Dim& member : axes_) found = found || equal(member, axis);
  return found;
}

void AxisSet::require_distinct() const {
  if (size() > rank_) fail_shapes("{} axes are named, of only {}", size(), rank_);
  for (int i = 0; i < size(); ++i) {
    for (int j = 0; j < i; ++j) b_.require(!equal(axes_[i], axes_[j]), "axis {} is named twice", axes_[i]);
  }
}

Shape AxisSet::scatter(const Shape& values, Shape others) const {
  if (values.size() != axes_.size()) fail_shapes("{} values are given for {} axes", values.size(), size());
  require_distinct();
  for (int axis = 0; axis < rank_; ++axis) {
    for (int i = 0; i < size(); ++i) others[axis] = select(equal(axes_[i], axis), values[i], others[axis]);
  }
  return others;
}

Shape AxisSet::gather(const Shape& shape) const {
  Shape entries;
  for (const Dim& axis : axes_) entries.push_back(entry_at(shape, axis));
  return entries;
}

Shape AxisSet::removed_from(const Shape& shape) const {
  require_distinct();
  Shape result(rank_ - size(), 1);
  Dim place = 0;
  for (int axis = 0; axis < rank_; ++axis) {
    const Dim kept = !contains(axis);
    for (int i = std::max(axis - size(), 0); i <= axis && i < std::ssize(result); ++i) {
      result[i] = select(kept && equal(place, i), shape[axis], result[i]);
    }
    place = place + kept;
  }
  return result;
}

Shape AxisSet::inserted_into(const Shape& shape) const {
  require_distinct();
  Shape result;
  Dim place = 0;
  for (int axis = 0; axis < rank_; ++axis) {
    result.push_back(select(contains(axis), 1, entry_at(shape, place)));
    place = place + !contains(axis);
  }
  return result;
}

}  // namespace relay::compiler::onnx
