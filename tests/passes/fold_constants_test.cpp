#include "compiler/passes/fold_constants.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

// The builder has already folded small tensors, so these weights are larger.
TEST(FoldConstants, EvaluatesOperatorsOnWeights) {
  EXPECT_EQ(after(fold_constants, R"(
    def @main(%x: Tensor[(100, 3), float32], %w: Tensor[(3, 100), float32]) { %x + transpose(%w * %w) }
  )",
                  {{"w", counting({3, 100})}}),
            R"(
def @main(%x: Tensor[(100, 3), float32]) -> Tensor[(100, 3), float32] {
  let %0: Tensor[(100, 3), float32] = [1 10201 40401 4 10404 40804 9 10609 41209 16 10816 41616 ...];
  let %1: Tensor[(100, 3), float32] = add(%x, %0);
  %1
}
)");
}

TEST(FoldConstants, LeavesAResultThatIsFarLargerThanItsOperands) {
  EXPECT_TRUE(leaves_alone(fold_constants, R"(
    def @main(%column: Tensor[(1000, 1), float32], %row: Tensor[(1000), float32]) { %column * %row }
  )",
                           {{"column", counting({1000, 1})}, {"row", counting({1000})}}));
}

TEST(FoldConstants, LeavesABroadcast) {
  EXPECT_TRUE(leaves_alone(fold_constants, R"(
    def @main(%w: Tensor[(300), float32]) { broadcast_to(%w, shape=[2, 300]) }
  )",
                           {{"w", counting({300})}}));
}

TEST(FoldConstants, LeavesACallThatWouldFail) {
  EXPECT_TRUE(leaves_alone(fold_constants, R"(
    def @main(%w: Tensor[(300), float32]) { core.take(%w, 300, axis=0, mode="check") }
  )",
                           {{"w", counting({300})}}));
}

}  // namespace
}  // namespace relay::compiler::test
