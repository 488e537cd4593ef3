#include "runtime/error.h"
#include "tests/kernels/map_builder.h"

namespace relay::compiler {
namespace {

/// Checks a kernel over two sizes: with both left dynamic, at edge and random values, and with both fixed.
void check_sizes(const std::function<Kernel(MapBuilder&, const Dim&, const Dim&)>& make,
                 double tolerance = 1e-5) {
  std::mt19937 random(7);
  SizeSets sizes{{0, 5}, {5, 0}, {1, 1}, {1, 33}, {33, 1}, {16, 32}, {150, 131}};
  for (int i = 0; i < 4; ++i) sizes.push_back({int64_t(random() % 40), int64_t(random() % 70)});
  const Dim m = Dim::size("m");
  const Dim n = Dim::size("n");
  MapBuilder dynamic({m, n});
  expect_as_evaluated(make(dynamic, m, n), sizes, tolerance);
  for (const auto& [rows, columns] : {std::pair(19, 43), std::pair(64, 3)}) {
    MapBuilder fixed;
    expect_as_evaluated(make(fixed, rows, columns), {{}}, tolerance);
  }
}

Expr sum(const Expr& extent, const std::function<Expr(const Expr&)>& body) {
  return reduce(Reduction::Sum, extent, body);
}

/// One element of the softmax of x(0), ..., x(length - 1).
Expr softmax(const Dim& length, const Expr& at, const std::function<Expr(const Expr&)>& x) {
  const Expr top = reduce(Reduction::Max, length, x);
  return exp(x(at) - top) / sum(length, [&](const Expr& k) { return exp(x(k) - top); });
}

TEST(Maps, BroadcastRowsAndColumns) {
  check_sizes([](MapBuilder& b, const Dim& m, const Dim& n) {
    const Tensor x = b.input({2, m, n}), row = b.input({n}), column = b.input({m});
    return b.output(x.shape, [&](const Indices& i) { return max(x.at(i) * row(i[2]) + column(i[1]), 0); });
  });
}

TEST(Maps, BroadcastAnUnknownAxisOnlyWhenItIsOne) {
  const Dim m = Dim::size(), n = Dim::size();
  MapBuilder b({m, n});
  const Tensor x = b.input({3, m}), y = b.input({3, n});
  const Shape shape{3, broadcast(m, n)};
  expect_as_evaluated(
      b.output(shape, [&](const Indices& i) { return x.broadcast_at(i, shape) - y.broadcast_at(i, shape); }),
      {{1, 1}, {1, 21}, {21, 1}, {21, 21}, {0, 1}});
}

TEST(Maps, SlideWindowsAlongRowsAndIntoThePadding) {
  struct Window {
    int taps, stride, padding;
    DType dtype;
  };
  for (const Window& w :
       {Window{3, 1, 1, DType::Float32}, Window{3, 2, 1, DType::Int8}, Window{7, 3, 20, DType::Float32}}) {
    check_sizes([&](MapBuilder& b, const Dim& m, const Dim& n) {
      const Tensor x = b.input({m, n}, w.dtype);
      const Dim places = max(floor_div(n + 2 * w.padding - w.taps, w.stride) + 1, 0);
      return b.output({m, places}, [&](const Indices& i) {
        return sum(w.taps, [&](const Expr& tap) {
          const Expr at = i[1] * w.stride + tap - w.padding;
          return guard(at >= 0 && at < n, x(i[0], at), 1);
        });
      });
    });
  }
}

TEST(Maps, SlideWindowsOverPaddedImages) {
  check_sizes([](MapBuilder& b, const Dim& m, const Dim& n) {
    const Tensor x = b.input({2, m, n});
    return b.output(x.shape, [&](const Indices& i) {
      return sum(3, [&](const Expr& down) {
        const Expr row = i[1] + down - 1;
        const Expr line = sum(3, [&](const Expr& across) {
          const Expr column = i[2] + across - 1;
          return guard(column >= 0 && column < n, x(i[0], row, column), 0);
        });
        return guard(row >= 0 && row < m, line, 0);
      });
    });
  });
}

TEST(Maps, MirrorTheEndsOfRows) {
  check_sizes([](MapBuilder& b, const Dim& m, const Dim& n) {
    const Tensor x = b.input({m, n + 4});
    return b.output({m, n + 10}, [&](const Indices& i) {
      const Expr at = i[1] - 3;
      return x(i[0], select(at >= 0 && at < n + 4, at, min(max(at, -at), 2 * (n + 3) - at)));
    });
  });
}

TEST(Maps, ConvertIndicesThatAreClampedFromBeyondInt32) {
  const Dim far = Dim::integer("far");
  MapBuilder b({far});
  const Kernel kernel = b.output({3, 50}, [&](const Indices& i) {
    const Expr clamped = clamp(far - 3 * i[1], -7, 90) * (i[0] + 1) - min(i[1], 20);
    return cast(DType::Int32, cast(DType::Float32, clamped)) + cast(DType::Int32, far + 5 * i[1]);
  });
  expect_as_evaluated(kernel, {{0}, {100}, {1 << 29}, {(1LL << 32) + 50}, {-(1LL << 32) + 50}, {1LL << 60}},
                      0);
}

TEST(Maps, Transpose) {
  for (const DType dtype : {DType::Float32, DType::Bool, DType::Int64}) {
    check_sizes([&](MapBuilder& b, const Dim& m, const Dim& n) {
      const Tensor x = b.input({2, n, m}, dtype);
      return b.output({2, m, n}, [&](const Indices& i) { return x(i[0], i[2], i[1]); });
    });
  }
}

TEST(Maps, TransposeThroughAReshape) {
  check_sizes([](MapBuilder& b, const Dim& m, const Dim& n) {
    const Tensor x = b.input({3, m, n}), bias = b.input({3 * n});
    return b.output({m, 3 * n}, [&](const Indices& i) {
      return x(floor_div(i[1], n), i[0], floor_mod(i[1], n)) + bias(i[1]);
    });
  });
}

TEST(Maps, SliceWithAnyStep) {
  for (const int step : {-1, 2, 3, 7}) {
    check_sizes([&](MapBuilder& b, const Dim& m, const Dim& n) {
      const Tensor x = b.input({m, max((n - 1) * std::abs(step) + 1, 0)});
      return b.output({m, n},
                      [&](const Indices& i) { return x(i[0], step < 0 ? Expr(n) - 1 - i[1] : i[1] * step); });
    });
  }
}

TEST(Maps, PadAndConcatenateWithoutReadingOutside) {
  check_sizes([](MapBuilder& b, const Dim& m, const Dim& n) {
    const Tensor x = b.input({m, n}), y = b.input({m + 2, 5});
    return b.output({m + 2, n + 8}, [&](const Indices& i) {
      const Expr padded =
          guard(i[0] >= 1 && i[0] <= m && i[1] >= 3, x(i[0] - 1, i[1] - 3), Expr::number(x.dtype, 7));
      return guard(i[1] < n + 3, padded, y(i[0], i[1] - n - 3));
    });
  });
}

TEST(Maps, LookUpRowsAndElements) {
  check_sizes([](MapBuilder& b, const Dim& m, const Dim& n) {
    const Tensor table = b.input({11, n}), rows = b.input({m}, DType::Int64),
                 picks = b.input({n}, DType::Int32);
    return b.output({m, n}, [&](const Indices& i) {
      return table(floor_mod(rows(i[0]), 11), i[1]) + table(clamp(picks(i[1]), 0, 10), i[1]);
    });
  });
}

TEST(Maps, FailAtABadIndexButNotInUnusedLanes) {
  const Dim n = Dim::size();
  MapBuilder b({n});
  const Tensor table = b.input({3}), picks = b.input({n}, DType::Int32);
  const Kernel kernel = b.output(
      {n}, [&](const Indices& i) { return table(checked_index(picks(i[0]) - 1, 3, "no such entry")); });
  for (const Target& target : test_targets()) {
    const CompiledKernel compiled(kernel, target);
    const float entries[] = {10, 20, 30};
    int32_t indices[] = {3, 1, 2};
    const auto run = [&] {
      return compiled.run(
          {NDArray::copy_of(DType::Float32, {{3}}, entries), NDArray::copy_of(DType::Int32, {{3}}, indices)},
          {3});
    };
    EXPECT_EQ(run()[0].data_as<float>()[0], 30);
    indices[2] = 1 << 30;
    EXPECT_THROW(run(), Error);
  }
}

TEST(Reductions, OfRowsColumnsAndEverything) {
  for (const Reduction kind : {Reduction::Sum, Reduction::Max}) {
    for (const int kept : {0, 1, 2}) {
      check_sizes(
          [&](MapBuilder& b, const Dim& m, const Dim& n) {
            const Tensor x = b.input({m, n});
            if (kept == 0)
              return b.output({m}, [&](const Indices& i) {
                return reduce(kind, n, [&](const Expr& k) { return x(i[0], k); });
              });
            if (kept == 1)
              return b.output({n}, [&](const Indices& i) {
                return reduce(kind, m, [&](const Expr& k) { return x(k, i[0]); });
              });
            return b.output({}, [&](const Indices&) { return reduce_box(kind, x.shape, x.element); });
          },
          1e-4);
    }
  }
}

TEST(Reductions, OfOtherTypes) {
  for (const auto& [kind, dtype] :
       {std::pair(Reduction::Product, DType::Int8), std::pair(Reduction::Min, DType::Bool),
        std::pair(Reduction::Sum, DType::Int64), std::pair(Reduction::Min, DType::Float16)}) {
    MapBuilder b;
    const Tensor x = b.input({5, 77}, dtype);
    expect_as_evaluated(b.output(
        {5}, [&](const Indices& i) { return reduce(kind, 77, [&](const Expr& k) { return x(i[0], k); }); }));
  }
}

TEST(Reductions, ThatAreLongGiveTheSameBitsOnAnyPool) {
  const Dim n = Dim::size();
  MapBuilder b({n});
  const Tensor x = b.input({n});
  const Kernel kernel = b.output({}, [&](const Indices&) {
    const Expr top = reduce(Reduction::Max, n, x);
    return top + log(sum(n, [&](const Expr& k) { return exp(x(k) - top); }));
  });
  expect_as_evaluated(kernel, {{0}, {100'003}});
}

TEST(Reductions, WhoseLengthDependsOnTheOutput) {
  check_sizes([](MapBuilder& b, const Dim& m, const Dim& n) {
    const Tensor x = b.input({m, n});
    return b.output({m, n}, [&](const Indices& i) {
      return sum(min(i[1], 9), [&](const Expr& k) { return x(i[0], i[1] - k - 1); }) +
             sum(min(i[0], 3), [&](const Expr& k) { return x(k, i[1]); });
    });
  });
}

TEST(Reductions, PoolInBothChannelOrders) {
  for (const bool channels_last : {true, false}) {
    check_sizes([&](MapBuilder& b, const Dim& side, const Dim& channels) {
      const auto arrange = [&]<typename T>(T c, T h, T w) {
        return channels_last ? std::vector{h, w, c} : std::vector{c, h, w};
      };
      const Tensor x = b.input(arrange(channels, Dim(4), side));
      return b.output(arrange(channels, Dim(2), ceil_div(side, 2)), [&](const Indices& i) {
        const int first = channels_last ? 0 : 1;
        return reduce_box(Reduction::Max, Shape{3, 3}, [&](const Indices& k) {
          const Expr h = i[first] * 2 + k[0] - 1, w = i[first + 1] * 2 + k[1] - 1;
          return guard(h >= 0 && w >= 0 && w < side, x.at(arrange(i[channels_last ? 2 : 0], h, w)),
                       Expr::lowest(x.dtype));
        });
      });
    });
  }
}

TEST(Normalisation, SoftmaxAlongEitherAxis) {
  for (const int axis : {0, 1}) {
    check_sizes([&](MapBuilder& b, const Dim& m, const Dim& n) {
      const Tensor x = b.input({m, n});
      return b.output(x.shape, [&](const Indices& i) {
        return softmax(x.shape[axis], i[axis],
                       [&](const Expr& k) { return x.at(with_index(i, axis, k)) * 9; });
      });
    });
  }
}

TEST(Normalisation, SoftmaxOfHugeScaledScores) {
  MapBuilder b;
  const Tensor x = b.input({3, 20});
  expect_as_evaluated(b.output(x.shape, [&](const Indices& i) {
    return softmax(20, i[1], [&](const Expr& k) { return (x(i[0], k) - 3e38) * 0.3; });
  }));
}

TEST(Normalisation, SoftmaxInsideAConcatenation) {
  check_sizes([](MapBuilder& b, const Dim& m, const Dim& n) {
    const Tensor x = b.input({m, n}), y = b.input({m, 3});
    return b.output({m, n + 3}, [&](const Indices& i) {
      return guard(i[1] < 3, y.at(i), softmax(n, i[1] - 3, [&](const Expr& k) { return x(i[0], k); }));
    });
  });
}

TEST(Normalisation, LayerNormOfASum) {
  check_sizes([](MapBuilder& b, const Dim& m, const Dim& n) {
    const Tensor x = b.input({m, n}), y = b.input({m, n}), gain = b.input({n});
    return b.output(x.shape, [&](const Indices& i) {
      const auto v = [&](const Expr& k) { return x(i[0], k) + tanh(y(i[0], k)); };
      const Expr mean = sum(n, v) / cast(x.dtype, n);
      const Expr variance = sum(n, [&](const Expr& k) { return pow(v(k) - mean, 2); }) / cast(x.dtype, n);
      return (v(i[1]) - mean) / sqrt(variance + 0.01) * gain(i[1]);
    });
  });
}

TEST(Normalisation, GroupsOfChannelsLast) {
  const Dim pixels = Dim::size();
  MapBuilder b({pixels});
  const Tensor x = b.input({pixels, 30});
  const Kernel kernel = b.output(x.shape, [&](const Indices& i) {
    const auto in_group = [&](const Indices& k) { return x(k[0], floor_div(i[1], 10) * 10 + k[1]); };
    return x.at(i) - reduce_box(Reduction::Max, Shape{pixels, 10}, in_group);
  });
  expect_as_evaluated(kernel, {{0}, {1}, {23}});
}

}  // namespace
}  // namespace relay::compiler
