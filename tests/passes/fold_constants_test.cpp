#include "compiler/passes/fold_constants.h"

#include <numeric>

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
  let %w: Tensor[(100, 3), float32] = [1 10201 40401 4 10404 40804 9 10609 41209 16 10816 41616 ...];
  let %0: Tensor[(100, 3), float32] = add(%x, %w);
  %0
}
)");
}

TEST(FoldConstants, LeavesAResultThatIsFarLargerThanItsOperands) {
  EXPECT_TRUE(leaves_alone(fold_constants, R"(
    def @main(%column: Tensor[(1000, 1), float32], %row: Tensor[(1000), float32]) { %column * %row }
  )",
                           {{"column", counting({1000, 1})}, {"row", counting({1000})}}));
}

/// Bytes that count up from 0, and wrap.
NDArray counting_bytes(int64_t rows, int64_t columns) {
  NDArray bytes = NDArray::empty(DType::UInt8, {rows, columns});
  std::iota(bytes.data_as<uint8_t>(), bytes.data_as<uint8_t>() + bytes.size(), uint8_t{0});
  return bytes;
}

TEST(FoldConstants, LeavesWeightsNarrow) {
  EXPECT_TRUE(leaves_alone(fold_constants, R"(
    def @main(%w: Tensor[(64, 64), uint8]) { (cast(%w, dtype="float32"), dequantize(%w, 0.5f, 3)) }
  )",
                           {{"w", counting_bytes(64, 64)}}));
}

TEST(FoldConstants, TransposesNarrowWeightsBeforeTheyAreWidened) {
  EXPECT_EQ(after(fold_constants, R"(
    def @main(%w: Tensor[(200, 10), uint8]) { transpose(cast(%w, dtype="float32")) }
  )",
                  {{"w", counting_bytes(200, 10)}}),
            R"(
def @main() -> Tensor[(10, 200), float32] {
  let %0: Tensor[(10, 200), uint8] = [0 10 20 30 40 50 60 70 80 90 100 110 ...];
  let %w: Tensor[(10, 200), float32] = cast(%0, dtype="float32");
  %w
}
)");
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
