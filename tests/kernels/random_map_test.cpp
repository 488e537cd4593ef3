// Random chains of operators, fused into one map, against their plain evaluation.

#include "tests/kernels/map_builder.h"

namespace relay::compiler {
namespace {

class RandomMap {
 public:
  explicit RandomMap(int seed) : random_(seed), builder_({size_}) {
    const DType dtypes[] = {DType::Float32, DType::Float32, DType::Float64, DType::Int32, DType::Int8};
    dtype_ = dtypes[below(5)];
  }

  Kernel make() {
    Shape shape(1 + below(3));
    for (Dim& extent : shape) extent = random_extent();
    Tensor x = builder_.input(shape, dtype_);
    for (int steps = 1 + below(4); steps > 0 && x.rank() > 0; --steps) x = step(x, below(x.rank()));
    return builder_.output(x.shape, x.element);
  }

 private:
  int below(int limit) { return static_cast<int>(random_() % limit); }

  Dim random_extent() {
    const Dim extents[] = {1, 2, 3, 7, 8, 12, 16, 21, size_, size_, size_ + 1};
    return extents[below(std::size(extents))];
  }

  static Tensor resized(const Tensor& x, int axis, const Dim& extent,
                        std::function<Expr(const Indices&)> rule) {
    Tensor result{x.dtype, x.shape, std::move(rule)};
    result.shape[axis] = extent;
    return result;
  }

  Tensor step(const Tensor& x, int axis) {
    const Dim length = x.shape[axis];
    const int other = below(x.rank());
    const int amount = 1 + below(5);
    const auto along = [=](const Indices& i, const Expr& at) { return x.at(with_index(i, axis, at)); };
    switch (below(10)) {
      case 0: {  // Transpose.
        Tensor swapped = resized(x, axis, x.shape[other], [=](const Indices& i) {
          return along(with_index(i, other, i[axis]), i[other]);
        });
        swapped.shape[other] = length;
        return swapped;
      }
      case 1: {  // Reshape.
        Shape shape{x.size()};
        if (below(2) == 0) shape.assign(x.shape.rbegin(), x.shape.rend());
        return {x.dtype, shape, [=](const Indices& i) { return x.flat(flat_offset(i, shape)); }};
      }
      case 2:  // Slice with a step.
        return resized(x, axis, ceil_div(length, amount),
                       [=](const Indices& i) { return along(i, i[axis] * amount); });
      case 3:  // Reverse and repeat.
        return resized(x, axis, length * 2,
                       [=](const Indices& i) { return along(i, Expr(length) - 1 - floor_div(i[axis], 2)); });
      case 4: {  // Concatenate.
        const Tensor y = builder_.input(resized(x, axis, amount, {}).shape, dtype_);
        return resized(x, axis, length + amount, [=](const Indices& i) {
          return guard(i[axis] < amount, y.at(i), along(i, i[axis] - amount));
        });
      }
      case 5: {  // Gather, where there is anything to gather.
        const Tensor picks = builder_.input({amount + 6}, DType::Int64);
        return resized(x, axis, amount + 6, [=](const Indices& i) {
          const Expr pick = picks(i[axis]) % 9;
          return guard(pick >= 0 && pick < length, along(i, pick), Expr::integer(x.dtype, 1));
        });
      }
      case 6: {  // Broadcast.
        const Tensor y = builder_.input({length}, dtype_);
        return resized(x, axis, length, [=](const Indices& i) { return max(x.at(i), y(i[axis])) + 1; });
      }
      case 7:  // Reduce.
        return resized(x, axis, 1, [=](const Indices& i) {
          return reduce(Reduction::Sum, length, [&](const Expr& k) { return along(i, k); });
        });
      case 8:  // Normalise.
        return resized(x, axis, length, [=](const Indices& i) {
          return x.at(i) - reduce(Reduction::Max, length, [&](const Expr& k) { return along(i, k); });
        });
      default:  // Pool.
        return resized(x, axis, length, [=](const Indices& i) {
          return reduce(Reduction::Min, min(Expr(length) - i[axis], amount),
                        [&](const Expr& k) { return along(i, i[axis] + k); });
        });
    }
  }

  std::mt19937 random_;
  Dim size_ = Dim::size("n");
  MapBuilder builder_;
  DType dtype_;
};

TEST(RandomMaps, AgreeWithTheirPlainEvaluation) {
  // --gtest_random_seed=N tries other maps.
  const int first = 25 * GTEST_FLAG_GET(random_seed);
  for (int seed = first; seed < first + 25; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    expect_as_evaluated(RandomMap(seed).make(), {{0}, {1}, {5}, {17}}, 2e-4);
  }
}

}  // namespace
}  // namespace relay::compiler
