#include "compiler/llvm/generate.h"
#include "compiler/tir/loop_builder.h"
#include "runtime/error.h"
#include "tests/kernels/map_builder.h"

namespace relay::compiler {
namespace {

TEST(LoopNests, MultiplyMatricesWithParallelAndVectorLoops) {
  const Dim n = Dim::size();
  LoopBuilder b;
  const Tensor x = b.input(DType::Float32, {n, n}), y = b.input(DType::Float32, {n, n});
  const MutableTensor out = b.output(DType::Float32, {n, n});
  const auto element = [&](const Expr& i, const Expr& j) {
    const Expr total = b.variable(Expr::number(x.dtype, 0));
    b.loop(n, [&](const Expr& k) {
      b.when(
          y(k, j) > 0, [&] { b.assign(total, total + x(i, k) * y(k, j)); },
          [&] { b.assign(total, total - 1); });
    });
    b.store(out, {i, j}, total);
  };
  b.loop(
      n, [&](const Expr& i) { b.loop(n, [&](const Expr& j) { element(i, j); }, LoopKind::Vector); },
      LoopKind::Parallel);
  expect_as_evaluated(std::move(b).finish("product"), {{0}, {1}, {37}}, 1e-4);
}

TEST(LoopNests, GiveEachWorkerItsOwnTemporariesAndVariables) {
  const Dim n = Dim::size();
  LoopBuilder b;
  const Tensor x = b.input(DType::Int32, {n, n});
  const MutableTensor out = b.output(DType::Int32, {n, n});
  const Expr total = b.variable(Expr::integer(x.dtype, 5));
  const auto row = [&](const Expr& i) {
    const MutableTensor sums = b.temporary(x.dtype, {n});
    b.loop(n, [&](const Expr& j) {
      b.assign(total, total + x(i, j));
      b.store(sums, {j}, total);
    });
    b.loop(n, [&](const Expr& j) { b.store(out, {i, j}, sums(Expr(n) - 1 - j)); }, LoopKind::Vector);
  };
  b.loop(n, row, LoopKind::Parallel);
  expect_as_evaluated(std::move(b).finish("scan"), {{0}, {3}, {200}});
}

TEST(LoopNests, LoopWhileDataSaysSoAndReportAssertions) {
  LoopBuilder b;
  const Tensor start = b.input(DType::Int64, {});
  const MutableTensor steps = b.output(DType::Int64, {});
  const Expr x = b.variable(start());
  b.assert_that(x > 0, "the start must be positive");
  b.store(steps, {}, 0);
  b.while_loop(x != 1, [&] {
    b.assign(x, select(x % 2 == 0, x / 2, x * 3 + 1));
    b.store(steps, {}, steps() + 1);
  });
  const CompiledKernel collatz(std::move(b).finish("collatz"), Target::native());
  const auto run = [&](int64_t value) {
    return *collatz.run({NDArray::copy_of(DType::Int64, {}, &value)})[0].data_as<int64_t>();
  };
  EXPECT_EQ(run(27), 111);
  EXPECT_THROW(run(0), Error);
}

TEST(Libraries, AreTheSameBytesOnAnyNumberOfThreadsForEveryTarget) {
  std::vector<Kernel> kernels;
  for (const DType dtype : {DType::Float32, DType::Float16, DType::BFloat16, DType::Float64}) {
    const Dim n = Dim::size();
    MapBuilder b({n});
    const Tensor x = b.input({n}, dtype);
    kernels.push_back(b.output(x.shape, [&](const Indices& i) { return floor(exp(x.at(i))); }));
  }
  const Kernel* const list[] = {&kernels[0], &kernels[1], &kernels[2], &kernels[3]};
  for (const char* name : {"x86-64-v2", "x86-64-v4", "aarch64"}) {
    EXPECT_TRUE(generate_library(list, Target::named(name), 1) ==
                generate_library(list, Target::named(name), 3))
        << name;
  }
  EXPECT_NE(generate_listing(list, Target::named("x86-64-v4"), Listing::Assembly).find("zmm"),
            std::string::npos);
  EXPECT_THROW(Target::named("avx2"), Error);
}

}  // namespace
}  // namespace relay::compiler
