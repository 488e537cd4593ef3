#include "compiler/shape/dim.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace relay::compiler {
namespace {

TEST(Dim, EqualSumsAreIdentical) {
  const Dim n = Dim::size("n");
  const Dim m = Dim::size("m");
  EXPECT_EQ((n + 1) * (m + 2), m * n + 2 * n + m + 2);
  EXPECT_EQ(to_string(2 * n - m + 3), "2 * n - m + 3");
}

TEST(Dim, InfersTheMissingSizeOfAReshape) {
  const Dim batch = Dim::size("batch");
  const Dim length = Dim::size("past") + 1;
  EXPECT_EQ(floor_div(batch * length * 384, batch * length * 12), Dim(32));
}

TEST(Dim, AnOffsetSurvivesARoundTripThroughAnyShape) {
  const Shape shape = {Dim::size("batch"), 12, Dim::size("past") + 1, 32};
  const Dim offset = Dim::index(product(shape));
  EXPECT_EQ(linearize(delinearize(offset, shape), shape), offset);

  Shape indices;
  for (const Dim& extent : shape) indices.push_back(Dim::index(extent));
  EXPECT_EQ(delinearize(linearize(indices, shape), shape), indices);
}

TEST(Dim, ASliceToTheLargestIntegerEndsAtTheAxis) {
  const Dim n = Dim::size("n");
  EXPECT_EQ(min(n, INT64_MAX), n);
  EXPECT_EQ(max(n - 1, INT64_MIN), n - 1);
}

TEST(Dim, AnUnknownSizeMayBroadcastAsOne) {
  const Dim n = Dim::size("n");
  const Dim m = Dim::size("m");
  EXPECT_EQ(broadcast(n, 3), Dim(3));
  EXPECT_EQ(broadcast(n, min(n, 512)), n);
  EXPECT_EQ(broadcast(broadcast(n, m), m), broadcast(n, m));
  EXPECT_EQ(substitute(broadcast(n, m), n, 1), m);
}

/// A random expression, beside its value at one point as plain integers give it.
class RandomDims {
 public:
  using Pair = std::pair<Dim, int64_t>;

  explicit RandomDims(unsigned seed) : random_(seed) {
    const Pair n = {Dim::size("n"), draw(1, 6)};
    const Pair m = {Dim::size("m"), draw(1, 6)};
    leaves_ = {n,
               m,
               {Dim::size("empty"), draw(0, 1)},
               {Dim::integer("k"), draw(-9, 9)},
               {Dim::index(n.first), draw(0, n.second - 1)},
               {Dim::index(n.first * m.first), draw(0, n.second * m.second - 1)},
               {Dim::index(4), draw(0, 3)}};
  }

  Pair next(int depth) {
    if (depth == 0) return draw(0, 3) == 0 ? constant(-8, 8) : leaves_[draw(0, std::ssize(leaves_) - 1)];
    const int64_t kind = draw(0, 10);
    const auto [a, x] = next(depth - 1);
    if (kind < 2) {
      const auto [b, y] = draw(0, 1) == 0 ? constant(1, 12) : leaves_[draw(0, 1)];
      const int64_t remainder = (x % y + y) % y;
      return kind == 0 ? Pair{floor_div(a, b), (x - remainder) / y} : Pair{floor_mod(a, b), remainder};
    }
    const auto [b, y] = next(static_cast<int>(draw(0, depth - 1)));
    switch (kind) {
      case 2: return {a - b, x - y};
      case 3: return {a * b, x * y};
      case 4: return {min(a, b), std::min(x, y)};
      case 5: return {max(a, b), std::max(x, y)};
      case 6: return {a < b, x < y};
      case 7: return {equal(a, b), x == y};
      case 8: {
        const auto [c, z] = next(depth - 1);
        return {select(a, b, c), x != 0 ? y : z};
      }
      default: return {a + b, x + y};
    }
  }

  Dim at_the_point(const Dim& dim) const {
    return substitute(
        dim, [&](const Dim& symbol) { return std::ranges::find(leaves_, symbol, &Pair::first)->second; });
  }

 private:
  int64_t draw(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }

  Pair constant(int64_t low, int64_t high) {
    const int64_t value = draw(low, high);
    return {value, value};
  }

  std::mt19937 random_;
  std::vector<Pair> leaves_;
};

TEST(Dim, SimplifyingNeverChangesAValue) {
  for (unsigned seed = 0; seed < 20000; ++seed) {
    RandomDims dims(seed);
    const auto [dim, value] = dims.next(4);
    ASSERT_EQ(dims.at_the_point(dim).constant(), value) << "seed " << seed << ": " << to_string(dim);
    ASSERT_LE(dim.bounds().low, value) << "seed " << seed << ": " << to_string(dim);
    ASSERT_GE(dim.bounds().high, value) << "seed " << seed << ": " << to_string(dim);
  }
}

}  // namespace
}  // namespace relay::compiler
