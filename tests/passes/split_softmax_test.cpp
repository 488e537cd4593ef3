#include "compiler/passes/split_softmax.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

TEST(SplitSoftmax, SpellsOutASoftmaxAlongAnOuterAxis) {
  EXPECT_EQ(after(split_strided_softmax, R"(
    def @main(%x: Tensor[(2, 3), float32]) { nn.softmax(%x, axis=0) }
  )"),
            R"(
def @main(%x: Tensor[(2, 3), float32]) -> Tensor[(2, 3), float32] {
  let %0: Tensor[(1, 3), float32] = core.reduce(%x, kind="max", axes=[0]);
  let %1: Tensor[(2, 3), float32] = subtract(%x, %0);
  let %2: Tensor[(2, 3), float32] = exp(%1);
  let %3: Tensor[(1, 3), float32] = core.reduce(%2, kind="sum", axes=[0]);
  let %4: Tensor[(2, 3), float32] = divide(%2, %3);
  %4
}
)");
}

TEST(SplitSoftmax, LeavesOneWhoseElementsAreNeighbours) {
  EXPECT_TRUE(leaves_alone(split_strided_softmax, R"(
    def @main(%x: Tensor[(2, 3, 1), float32]) { (nn.softmax(%x, axis=1), nn.softmax(%x, axis=2)) }
  )"));
}

}  // namespace
}  // namespace relay::compiler::test
