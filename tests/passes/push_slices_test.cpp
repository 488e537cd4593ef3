#include "compiler/passes/push_slices.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

TEST(PushSlices, ComputesTheLayersForTheWantedRow) {
  EXPECT_EQ(after(push_slices, R"(
    def @main(%x: Tensor[(8, 4), float32], %w: Tensor[(4, 4), float32]) {
      take(nn.softmax(nn.matmul(%x, %w) + %x), 5, axis=0)
    }
  )"),
            R"(
def @main(%x: Tensor[(8, 4), float32], %w: Tensor[(4, 4), float32]) -> Tensor[(4), float32] {
  let %0: Tensor[(1, 4), float32] = core.slice(%x, begin=[5, 0], step=[1, 1], shape=[1, 4]);
  let %1: Tensor[(1, 4), float32] = core.matmul(%0, %w, dtype="float32");
  let %2: Tensor[(1, 4), float32] = core.slice(%x, begin=[5, 0], step=[1, 1], shape=[1, 4]);
  let %3: Tensor[(1, 4), float32] = add(%1, %2);
  let %4: Tensor[(1, 4), float32] = core.softmax(%3, axis=1);
  let %5: Tensor[(4), float32] = core.reshape(%4, shape=[4]);
  %5
}
)");
}

TEST(PushSlices, FollowsRowsThatAReshapeMerges) {
  EXPECT_EQ(after(push_slices, R"(
    def @main(%x: Tensor[(12, 4), float32], %w: Tensor[(4, 4), float32]) {
      strided_slice(reshape(nn.matmul(%x, %w), newshape=[2, 6, 4]), begin=[4], end=[6], strides=[1], axes=[1])
    }
  )"),
            R"(
def @main(%x: Tensor[(12, 4), float32], %w: Tensor[(4, 4), float32]) -> Tensor[(2, 2, 4), float32] {
  let %0: Tensor[(2, 6, 1, 4), float32] = core.reshape(%x, shape=[2, 6, 1, 4]);
  let %1: Tensor[(2, 2, 1, 4), float32] = core.slice(%0, begin=[0, 4, 0, 0], step=[1, 1, 1, 1], shape=[2, 2, 1, 4]);
  let %2: Tensor[(4, 4), float32] = core.reshape(%1, shape=[4, 4]);
  let %3: Tensor[(4, 4), float32] = core.matmul(%2, %w, dtype="float32");
  let %4: Tensor[(2, 2, 4), float32] = core.reshape(%3, shape=[2, 2, 4]);
  %4
}
)");
}

TEST(PushSlices, LeavesRowsThatAnotherReaderNeeds) {
  EXPECT_TRUE(leaves_alone(push_slices, R"(
    def @main(%x: Tensor[(8, 4), float32], %w: Tensor[(4, 4), float32]) {
      let %y = nn.matmul(%x, %w);
      (take(tanh(%y), 5, axis=0), sum(%y))
    }
  )"));
}

TEST(PushSlices, LeavesALayerThatMixesRows) {
  EXPECT_TRUE(leaves_alone(push_slices, R"(
    def @main(%x: Tensor[(8, 4), float32], %w: Tensor[(4, 4), float32]) {
      take(nn.softmax(nn.matmul(%x, %w), axis=0), 5, axis=0)
    }
  )"));
}

TEST(PushSlices, LeavesAGatherThatMayWantMoreRowsThanThereAre) {
  EXPECT_TRUE(leaves_alone(push_slices, R"(
    def @main(%x: Tensor[(800, 4), float32], %w: Tensor[(4, 4), float32], %rows: Tensor[(?), int32]) {
      take(nn.matmul(%x, %w), %rows, axis=0)
    }
  )"));
}

}  // namespace
}  // namespace relay::compiler::test
