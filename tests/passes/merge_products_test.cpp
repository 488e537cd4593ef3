#include "compiler/passes/merge_products.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

NamedTensors two_matrices() { return {{"wq", counting({2, 2})}, {"wk", floats({2, 2}, {10, 20, 30, 40})}}; }

TEST(MergeProducts, JoinsWeightsAndBiasesSideBySide) {
  NamedTensors weights = two_matrices();
  weights.insert(weights.end(), {"bias", floats({2}, {7, 8})});
  EXPECT_EQ(after(merge_products, R"(
    def @main(%x: Tensor[(3, 2), float32], %wq: Tensor[(2, 2), float32], %wk: Tensor[(2, 2), float32],
              %bias: Tensor[(2), float32]) {
      nn.matmul(nn.matmul(%x, %wq) + %bias, transpose(nn.matmul(%x, %wk)))
    }
  )",
                  weights),
            R"(
def @main(%x: Tensor[(3, 2), float32]) -> Tensor[(3, 3), float32] {
  let %"wq+wk": Tensor[(2, 4), float32] = [[1f, 2f, 10f, 20f], [3f, 4f, 30f, 40f]];
  let %0: Tensor[(3, 4), float32] = core.matmul(%x, %"wq+wk", dtype="float32");
  let %1: Tensor[(4), float32] = [7f, 8f, -0f, -0f];
  let %2: Tensor[(3, 4), float32] = add(%0, %1);
  let %3: Tensor[(3, 2), float32] = core.slice(%2, begin=[0, 0], step=[1, 1], shape=[3, 2]);
  let %4: Tensor[(3, 2), float32] = core.slice(%2, begin=[0, 2], step=[1, 1], shape=[3, 2]);
  let %5: Tensor[(2, 3), float32] = core.transpose(%4, axes=[1, 0]);
  let %6: Tensor[(3, 3), float32] = core.matmul(%3, %5, dtype="float32");
  %6
}
)");
}

TEST(MergeProducts, LeavesAGateItsEpilogue) {
  EXPECT_TRUE(leaves_alone(merge_products, R"(
    def @main(%x: Tensor[(3, 2), float32], %wq: Tensor[(2, 2), float32], %wk: Tensor[(2, 2), float32]) {
      sigmoid(nn.matmul(%x, %wq)) * nn.matmul(%x, %wk)
    }
  )",
                           two_matrices()));
}

TEST(MergeProducts, LeavesResultsThatWouldHaveToBeCopiedOut) {
  EXPECT_TRUE(leaves_alone(merge_products, R"(
    def @main(%x: Tensor[(3, 2), float32], %wq: Tensor[(2, 2), float32], %wk: Tensor[(2, 2), float32]) {
      (nn.matmul(%x, %wq), nn.matmul(%x, %wk))
    }
  )",
                           two_matrices()));
}

TEST(MergeProducts, LeavesWeightsThatAreAlsoUsedAlone) {
  EXPECT_TRUE(leaves_alone(merge_products, R"(
    def @main(%x: Tensor[(3, 2), float32], %y: Tensor[(3, 2), float32], %wq: Tensor[(2, 2), float32],
              %wk: Tensor[(2, 2), float32]) {
      (nn.matmul(nn.matmul(%x, %wq), transpose(nn.matmul(%x, %wk))), nn.matmul(%y, %wq))
    }
  )",
                           two_matrices()));
}

}  // namespace
}  // namespace relay::compiler::test
