#include "compiler/passes/delay_updates.h"

#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

TEST(DelayUpdates, LetsTheOldTensorBeReadFirst) {
  EXPECT_EQ(after(delay_updates, R"(
    def @main(%x: Tensor[(4), float32], %at: Tensor[(1), int32], %v: Tensor[(1), float32]) {
      let %y = scatter_elements(%x, %at, %v);
      let %e = exp(%x);
      %y + %e
    }
  )"),
            R"(
def @main(%x: Tensor[(4), float32], %at: Tensor[(1), int32], %v: Tensor[(1), float32]) -> Tensor[(4), float32] {
  let %e: Tensor[(4), float32] = exp(%x);
  let %y: Tensor[(4), float32] = scatter_elements(%x, %at, %v);
  let %0: Tensor[(4), float32] = add(%y, %e);
  %0
}
)");
}

TEST(DelayUpdates, KeepsAnUpdateBeforeAnEffect) {
  EXPECT_TRUE(leaves_alone(delay_updates, R"(
    def @main(%x: Tensor[(4), float32], %at: Tensor[(1), int32], %v: Tensor[(1), float32], %r: ref(int32)) {
      let %y = scatter_elements(%x, %at, %v);
      ref_write(%r, 1);
      %y + exp(%x)
    }
  )"));
}

}  // namespace
}  // namespace relay::compiler::test
