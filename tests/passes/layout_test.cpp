#include "compiler/passes/layout.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

TEST(Layout, CancelsTransposesAcrossAnElementwiseOperator) {
  EXPECT_EQ(after(choose_layouts, R"(
    def @main(%x: Tensor[(2, 3), float32]) { transpose(exp(transpose(%x))) }
  )"),
            R"(
def @main(%x: Tensor[(2, 3), float32]) -> Tensor[(2, 3), float32] {
  let %0: Tensor[(2, 3), float32] = exp(%x);
  %0
}
)");
}

TEST(Layout, KeepsAnImageChannelsLastBetweenConvolutions) {
  EXPECT_EQ(after(choose_layouts, R"(
    def @main(%x: Tensor[(1, 2, 5, 6), float32], %w: Tensor[(2, 1, 1, 2), float32]) {
      nn.conv2d(exp(nn.conv2d(%x, %w, kernel_layout="OHWI")), %w, kernel_layout="OHWI")
    }
  )"),
            R"(
def @main(%x: Tensor[(1, 2, 5, 6), float32], %w: Tensor[(2, 1, 1, 2), float32]) -> Tensor[(1, 2, 5, 6), float32] {
  let %0: Tensor[(1, 5, 6, 2), float32] = core.transpose(%x, axes=[0, 2, 3, 1]);
  let %1: Tensor[(1, 5, 6, 2), float32] = core.conv(%0, %w, strides=[1, 1], dilations=[1, 1], before=[0, 0], after=[0, 0], groups=1, dtype="float32");
  let %2: Tensor[(1, 5, 6, 2), float32] = exp(%1);
  let %3: Tensor[(1, 5, 6, 2), float32] = core.conv(%2, %w, strides=[1, 1], dilations=[1, 1], before=[0, 0], after=[0, 0], groups=1, dtype="float32");
  let %4: Tensor[(1, 2, 5, 6), float32] = core.transpose(%3, axes=[0, 3, 1, 2]);
  %4
}
)");
}

TEST(Layout, GivesAPaddingOfZerosToTheConvolution) {
  EXPECT_EQ(after(choose_layouts, R"(
    def @main(%x: Tensor[(1, 5, 5, 2), float32], %w: Tensor[(4, 3, 3, 2), float32]) {
      let %padded = nn.pad(%x, 0f, pad_width=[[0, 0], [1, 2], [3, 4], [0, 0]]);
      nn.conv2d(%padded, %w, data_layout="NHWC", kernel_layout="OHWI")
    }
  )"),
            R"(
def @main(%x: Tensor[(1, 5, 5, 2), float32], %w: Tensor[(4, 3, 3, 2), float32]) -> Tensor[(1, 6, 10, 4), float32] {
  let %0: Tensor[(1, 6, 10, 4), float32] = core.conv(%x, %w, strides=[1, 1], dilations=[1, 1], before=[1, 3], after=[2, 4], groups=1, dtype="float32");
  %0
}
)");
}

TEST(Layout, LeavesAPaddingOfOnes) {
  EXPECT_TRUE(leaves_alone(choose_layouts, R"(
    def @main(%x: Tensor[(1, 5, 5, 2), float32], %w: Tensor[(4, 3, 3, 2), float32]) {
      let %padded = nn.pad(%x, 1f, pad_width=[[0, 0], [1, 2], [3, 4], [0, 0]]);
      nn.conv2d(%padded, %w, data_layout="NHWC", kernel_layout="OHWI")
    }
  )"));
}

TEST(Layout, LeavesATransposeThatOnlyOneOperandHas) {
  EXPECT_TRUE(leaves_alone(choose_layouts, R"(
    def @main(%x: Tensor[(2, 3), float32], %y: Tensor[(3, 2), float32]) { transpose(%x) + %y }
  )"));
}

TEST(Layout, TurnsAnImageIntoASequenceWithoutMovingIt) {
  EXPECT_EQ(after(choose_layouts, R"(
    def @main(%x: Tensor[(2, 3, 4, 5), float32]) {
      transpose(reshape(transpose(%x, axes=[0, 3, 1, 2]), newshape=[2, 5, 12]), axes=[0, 2, 1])
    }
  )"),
            R"(
def @main(%x: Tensor[(2, 3, 4, 5), float32]) -> Tensor[(2, 12, 5), float32] {
  let %0: Tensor[(2, 12, 5), float32] = core.reshape(%x, shape=[2, 12, 5]);
  %0
}
)");
}

}  // namespace
}  // namespace relay::compiler::test
