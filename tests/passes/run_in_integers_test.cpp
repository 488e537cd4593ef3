#include "compiler/passes/run_in_integers.h"

#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

void in_integers(Module& module) { run_in_integers(module, DType::UInt8); }

TEST(RunInIntegers, MultipliesTheLevelsAndFoldsTheScales) {
  EXPECT_EQ(after(in_integers, R"(
    def @main(%x: Tensor[(3, 2), uint8], %w: Tensor[(2, 2), int8]) {
      let %product = nn.matmul(dequantize(%x, 0.5f, 0), dequantize(%w, 0.25f, 0));
      quantize(nn.relu(%product), 2f, 0, out_dtype="uint8")
    }
  )"),
            R"(
def @main(%x: Tensor[(3, 2), uint8], %w: Tensor[(2, 2), int8]) -> Tensor[(3, 2), uint8] {
  let %0: Tensor[(3, 2), int32] = core.matmul(%x, %w, dtype="int32");
  let %1: Tensor[(3, 2), float32] = cast(%0, dtype="float32");
  let %2: Tensor[(3, 2), float32] = multiply(%1, 0.0625f);
  let %3: Tensor[(3, 2), uint8] = quantize(%2, 1f, 0, out_dtype="uint8");
  %3
}
)");
}

TEST(RunInIntegers, PoolsTheLevels) {
  EXPECT_EQ(after(in_integers, R"(
    def @main(%x: Tensor[(1, 4, 4, 2), uint8]) {
      let %pooled = nn.max_pool2d(dequantize(%x, 0.5f, 9), pool_size=[2, 2], layout="NHWC");
      quantize(%pooled, 0.5f, 9, out_dtype="uint8")
    }
  )"),
            R"(
def @main(%x: Tensor[(1, 4, 4, 2), uint8]) -> Tensor[(1, 3, 3, 2), uint8] {
  let %0: Tensor[(1, 3, 3, 2), uint8] = prim.pool(%x, kernel=[2, 2], strides=[1, 1], dilation=[1, 1], padding=[0, 0, 0, 0], lengths=[3, 3], kind="max");
  %0
}
)");
}

TEST(RunInIntegers, LeavesAPoolWhoseScaleIsNegative) {
  EXPECT_TRUE(leaves_alone(in_integers, R"(
    def @main(%x: Tensor[(1, 4, 4, 2), uint8]) {
      let %pooled = nn.max_pool2d(dequantize(%x, -0.5f, 9), pool_size=[2, 2], layout="NHWC");
      quantize(%pooled, -0.5f, 9, out_dtype="uint8")
    }
  )"));
}

TEST(RunInIntegers, LeavesAProductOfFloatActivations) {
  EXPECT_TRUE(leaves_alone(in_integers, R"(
    def @main(%x: Tensor[(3, 2), float32], %w: Tensor[(2, 2), int8]) {
      quantize(nn.matmul(%x, dequantize(%w, 0.25f, 0)) * 3f, 0.1f, 0, out_dtype="int8")
    }
  )"));
}

TEST(RunInIntegers, LeavesScalesThatChangeAlongTheDepth) {
  EXPECT_TRUE(leaves_alone(in_integers, R"(
    def @main(%x: Tensor[(3, 2), uint8], %w: Tensor[(2, 2), int8], %scales: Tensor[(2), float32]) {
      nn.matmul(dequantize(%x, 0.5f, 0), dequantize(%w, %scales, 0, axis=0))
    }
  )"));
}

TEST(RunInIntegers, LeavesASumThatCouldOverflow) {
  EXPECT_TRUE(leaves_alone(in_integers, R"(
    def @main(%x: Tensor[(3, 33026), uint8], %w: Tensor[(33026, 2), uint8]) {
      nn.matmul(dequantize(%x, 0.5f, 0), dequantize(%w, 0.25f, 0))
    }
  )"));
}

}  // namespace
}  // namespace relay::compiler::test
