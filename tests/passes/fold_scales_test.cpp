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
  let %0: Tensor[(2, 2), float32] = [10 200 30 400];
  let %1: Tensor[(2), float32] = [110 10100];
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
  let %0: Tensor[(2, 1, 1, 2), float32] = [10 20 300 400];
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

}  // namespace
}  // namespace relay::compiler::test
