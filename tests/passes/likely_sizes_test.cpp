#include "compiler/passes/likely_sizes.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

TEST(LikelySizes, AddsABodyForEqualSizes) {
  EXPECT_EQ(after(specialize_on_likely_sizes, R"(
    def @main(%x: Tensor[(n, 2), float32], %w: Tensor[(2, 2), float32], %y: Tensor[(m, 2), float32]) {
      nn.matmul(%x, %w) + %y
    }
  )"),
            R"relay(
def @main(%x: Tensor[(n, 2), float32], %w: Tensor[(2, 2), float32], %y: Tensor[(m, 2), float32]) -> Tensor[(broadcast(n, m), 2), float32] {
  let %0: int64 = core.dims(values=equal(n - m, 0));
  let %1: bool = cast(%0, dtype="bool");
  let %2: Tensor[(d0, 2), float32] = if (%1) {
    check(equal(2 * n - 2 * m, 0), "core.reshape cannot reshape (", m, ", 2) to (", n, ", 2)\x0athe first has ", 2 * m, " elements, the second ", 2 * n);
    let %y_0: Tensor[(n, 2), float32] = core.reshape(%y, shape=[n, 2]);
    let %3: Tensor[(n, 2), float32] = core.matmul(%x, %w, dtype="float32");
    let %4: Tensor[(n, 2), float32] = add(%3, %y_0);
    %4
  } else {
    let %5: Tensor[(n, 2), float32] = core.matmul(%x, %w, dtype="float32");
    check(max(max(equal(n - m, 0), equal(n, 1)), equal(m, 1)), "add cannot broadcast (", n, ", 2) with (", m, ", 2)\x0asizes must be equal or 1, but one is ", n, " and the other ", m);
    let %6: Tensor[(broadcast(n, m), 2), float32] = add(%5, %y);
    %6
  };
  check(equal(d0 - broadcast(n, m), 0), "the result of @main must have shape (", broadcast(n, m), ", 2), but has (", d0, ", 2)");
  %2
}
)relay");
}

TEST(LikelySizes, LeavesAFunctionWithoutAProduct) {
  EXPECT_TRUE(leaves_alone(specialize_on_likely_sizes, R"(
    def @main(%x: Tensor[(n), float32], %y: Tensor[(m), float32]) { %x + %y }
  )"));
}

TEST(LikelySizes, LeavesSizesThatAreDeclaredEqual) {
  EXPECT_TRUE(leaves_alone(specialize_on_likely_sizes, R"(
    def @main(%x: Tensor[(n, 2), float32], %w: Tensor[(2, 2), float32], %y: Tensor[(n, 2), float32]) {
      nn.matmul(%x, %w) + %y
    }
  )"));
}

}  // namespace
}  // namespace relay::compiler::test
