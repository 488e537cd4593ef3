#include "compiler/passes/fold_scales.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

TEST(FoldScales, ScalesTheColumnsAndMergesTheShifts) {
  EXPECT_EQ(after(fold_scales, R"(
    def @main(%x: Tensor[(3, 2), float32], %w: Tensor[(2, 2), float32], %scale: Tensor[(2), float32]) {
      (nn.matmul(%x, %w) + %scale) * %scale + %scale
    }
  )",
                  {{"w", counting({2, 2})}, {"scale", floats({2}, {10, 100})}}),
            R"(
def @main(%x: Tensor[(3, 2), float32]) -> Tensor[(3, 2), float32] {
  let %0: Tensor[(2, 2), float32] = [[10f, 200f], [30f, 400f]];
  let %1: Tensor[(2), float32] = [110f, 10100f];
  let %2: Tensor[(3, 2), float32] = core.matmul(%x, %0, dtype="float32");
  let %3: Tensor[(3, 2), float32] = add(%2, %1);
  %3
}
)");
}

TEST(FoldScales, ScalesTheFiltersOfAConvolution) {
  EXPECT_EQ(after(fold_scales, R"(
    def @main(%x: Tensor[(1, 3, 3, 2), float32], %w: Tensor[(2, 1, 1, 2), float32], %scale: Tensor[(2), float32]) {
      nn.conv2d(%x, %w, data_layout="NHWC", kernel_layout="OHWI") * %scale
    }
  )",
                  {{"w", counting({2, 1, 1, 2})}, {"scale", floats({2}, {10, 100})}}),
            R"(
def @main(%x: Tensor[(1, 3, 3, 2), float32]) -> Tensor[(1, 3, 3, 2), float32] {
  let %0: Tensor[(2, 1, 1, 2), float32] = [[[[10f, 20f]]], [[[300f, 400f]]]];
  let %1: Tensor[(1, 3, 3, 2), float32] = core.conv(%x, %0, strides=[1, 1], dilations=[1, 1], before=[0, 0], after=[0, 0], groups=1, dtype="float32");
  %1
}
)");
}

TEST(FoldScales, LeavesAProductThatIsAlsoUsedUnscaled) {
  EXPECT_TRUE(leaves_alone(fold_scales, R"(
    def @main(%x: Tensor[(3, 2), float32], %w: Tensor[(2, 2), float32], %scale: Tensor[(2), float32]) {
      let %product = nn.matmul(%x, %w);
      (%product * %scale, %product)
    }
  )",
                           {{"w", counting({2, 2})}, {"scale", floats({2}, {10, 100})}}));
}

TEST(FoldScales, LeavesAScaleThatCouldOverflow) {
  EXPECT_TRUE(leaves_alone(fold_scales, R"(
    def @main(%x: Tensor[(3, 2), float32], %w: Tensor[(2, 2), float32], %scale: Tensor[(2), float32]) {
      nn.matmul(%x, %w) * %scale
    }
  )",
                           {{"w", counting({2, 2})}, {"scale", floats({2}, {10, 1e30F})}}));
}

TEST(FoldScales, FoldsOneNumberThroughViewsIntoTrainedWeights) {
  EXPECT_EQ(after(fold_scales, R"(
    def @main(%x: Tensor[(3, 1), float32], %w: Tensor[(1, 2), float32]) {
      transpose(nn.matmul(%x, %w)) * 2f + 1f
    }
  )",
                  {{"w", floats({1, 2}, {0.1F, 0.3F})}}),
            R"(
def @main(%x: Tensor[(3, 1), float32]) -> Tensor[(2, 3), float32] {
  let %0: Tensor[(1, 2), float32] = [[0.2f, 0.6f]];
  let %1: Tensor[(2), float32] = [1f, 1f];
  let %2: Tensor[(3, 2), float32] = core.matmul(%x, %0, dtype="float32");
  let %3: Tensor[(3, 2), float32] = add(%2, %1);
  let %4: Tensor[(2, 3), float32] = core.transpose(%3, axes=[1, 0]);
  %4
}
)");
}

TEST(FoldScales, MultipliesInsteadOfDividingBeforeTrainedWeights) {
  EXPECT_EQ(after(fold_scales, R"(
    def @main(%x: Tensor[(3, 1), float32], %w: Tensor[(1, 2), float32]) {
      nn.matmul(%x / 6f * 3f + 1f, %w)
    }
  )",
                  {{"w", floats({1, 2}, {0.1F, 0.3F})}}),
            R"(
def @main(%x: Tensor[(3, 1), float32]) -> Tensor[(3, 2), float32] {
  let %w: Tensor[(1, 2), float32] = [[0.1f, 0.3f]];
  let %0: Tensor[(3, 1), float32] = multiply(%x, 0.5f);
  let %1: Tensor[(3, 1), float32] = add(%0, 1f);
  let %2: Tensor[(3, 2), float32] = core.matmul(%1, %w, dtype="float32");
  %2
}
)");
}

TEST(FoldScales, LeavesSingleNumbersAroundSumsThatMayBeExact) {
  EXPECT_TRUE(leaves_alone(fold_scales, R"(
    def @main(%x: Tensor[(3, 2), float32], %w: Tensor[(2, 2), float32]) {
      floor(nn.matmul(%x / 3f, %w) * 0.1f)
    }
  )",
                           {{"w", counting({2, 2})}}));
}

}  // namespace
}  // namespace relay::compiler::test
