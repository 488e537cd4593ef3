#include "compiler/passes/pool_first.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

std::string pooled_by(const std::string& pool) {
  return R"(
    def @main(%x: Tensor[(1, 4, 4, 2), float32], %w: Tensor[(2, 1, 1, 2), float32], %bias: Tensor[(2), float32]) {
      let %y = nn.conv2d(%x, %w, data_layout="NHWC", kernel_layout="OHWI") + %bias;
      )" +
         pool + "}";
}

NamedTensors trained() { return {{"w", floats({2, 1, 1, 2}, {0.1F, 0.3F, -0.7F, 0.9F})}}; }

constexpr const char* kHalving = R"(nn.avg_pool2d(%y, pool_size=[2, 2], strides=[2, 2], layout="NHWC"))";

TEST(PoolFirst, ConvolvesThePooledPixels) {
  EXPECT_EQ(after(pool_before_convolving, pooled_by(kHalving), trained()), R"(
def @main(%x: Tensor[(1, 4, 4, 2), float32], %bias: Tensor[(2), float32]) -> Tensor[(1, 2, 2, 2), float32] {
  let %w: Tensor[(2, 1, 1, 2), float32] = [[[[0.1f, 0.3f]]], [[[-0.7f, 0.9f]]]];
  let %0: Tensor[(1, 2, 2, 2), float32] = prim.pool(%x, kernel=[2, 2], strides=[2, 2], dilation=[1, 1], padding=[0, 0, 0, 0], lengths=[2, 2], kind="avg");
  let %1: Tensor[(1, 2, 2, 2), float32] = core.conv(%0, %w, strides=[1, 1], dilations=[1, 1], before=[0, 0], after=[0, 0], groups=1, dtype="float32");
  let %2: Tensor[(1, 2, 2, 2), float32] = add(%1, %bias);
  %2
}
)");
}

TEST(PoolFirst, LeavesAMaximumAndAnAverageOfPadding) {
  for (
      const char* pool :
      {R"(nn.max_pool2d(%y, pool_size=[2, 2], strides=[2, 2], layout="NHWC"))",
       R"(nn.avg_pool2d(%y, pool_size=[2, 2], strides=[2, 2], padding=[1, 1], count_include_pad=True, layout="NHWC"))"})
    EXPECT_TRUE(leaves_alone(pool_before_convolving, pooled_by(pool), trained()));
}

TEST(PoolFirst, LeavesSumsThatMayBeExact) {
  EXPECT_TRUE(leaves_alone(pool_before_convolving, pooled_by(kHalving), {{"w", counting({2, 1, 1, 2})}}));
}

}  // namespace
}  // namespace relay::compiler::test
