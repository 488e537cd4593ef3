#include "compiler/shape/interval.h"

#include <algorithm>

namespace relay::compiler {
namespace {

bool unbounded(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

int64_t add_bounds(int64_t a, int64_t b, int64_t infinity) {
  if (a == infinity || b == infinity) return infinity;
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return infinity;
  return sum;
}

int64_t multiply_bounds(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t result = 0;
  if (unbounded(a) || unbounded(b) || __builtin_mul_overflow(a, b, &result)) {
    return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
  }
  return result;
}

Interval quotient_bounds(Interval a, Interval b) {
  if (b.low < 0) return kAnyInteger;
  const int64_t least = std::max<int64_t>(b.low, 1);
  const int64_t most = std::max<int64_t>(b.high, 1);
  const Interval result = {a.low == INT64_MIN ? a.low : floor_quotient(a.low, a.low < 0 ? least : most),
                           a.high == INT64_MAX ? a.high : floor_quotient(a.high, a.high < 0 ? most : least)};
  return b.low == 0 ? hull(result, {0, 0}) : result;
}

Interval remainder_bounds(Interval a, Interval b) {
  if (b.low < 0) return kAnyInteger;
  if (b.low == 0) return {std::min<int64_t>(a.low, 0), a.low >= 0 ? a.high : std::max(a.high, b.high)};
  return {0, a.low >= 0 ? std::min(a.high, b.high - 1) : b.high - 1};
}

}  // namespace

Interval operator+(Interval a, Interval b) {
  return {add_bounds(a.low, b.low, INT64_MIN), add_bounds(a.high, b.high, INT64_MAX)};
}

Interval operator*(Interval a, Interval b) {
  const auto [low, high] = std::minmax({multiply_bounds(a.low, b.low), multiply_bounds(a.low, b.high),
                                        multiply_bounds(a.high, b.low), multiply_bounds(a.high, b.high)});
  return {low, high};
}

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Interval bounds_of(AtomKind kind, std::span<const Dim> operands) {
  if (operands.size() < 2) return kAnyInteger;
  const Interval a = operands[operands.size() - 2].bounds();
  const Interval b = operands.back().bounds();
  switch (kind) {
    case AtomKind::FloorDiv: return quotient_bounds(a, b);
    case AtomKind::FloorMod: return remainder_bounds(a, b);
    case AtomKind::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case AtomKind::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case AtomKind::Less:
    case AtomKind::Equal: return {0, 1};
    default: return hull(a, b);
  }
}

int64_t floor_quotient(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<int64_t>(0 - static_cast<uint64_t>(a));
  return a / b - static_cast<int64_t>(a % b != 0 && (a < 0) != (b < 0));
}

int64_t floor_remainder(int64_t a, int64_t b) {
  if (b == 0) return a;
  if (b == -1) return 0;
  const int64_t remainder = a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

}  // namespace relay::compiler
