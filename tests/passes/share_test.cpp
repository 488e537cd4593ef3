#include "compiler/passes/share.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

TEST(Share, ComputesEqualCallsOnce) {
  EXPECT_EQ(after(share_common_subexpressions, R"(
    def @main(%x: float32) { (exp(%x) + 1f) * (exp(%x) + 1f) }
  )"),
            R"(
def @main(%x: float32) -> float32 {
  let %0: float32 = exp(%x);
  let %1: float32 = add(%0, 1f);
  let %2: float32 = multiply(%1, %1);
  %2
}
)");
}

TEST(Share, ReachesIntoABranch) {
  EXPECT_EQ(after(share_common_subexpressions, R"(
    def @main(%c: bool, %x: float32) {
      let %e = exp(%x);
      if (%c) { exp(%x) } else { -%e }
    }
  )"),
            R"(
def @main(%c: bool, %x: float32) -> float32 {
  let %e: float32 = exp(%x);
  let %0: float32 = if (%c) {
    %e
  } else {
    let %1: float32 = negative(%e);
    %1
  };
  %0
}
)");
}

TEST(Share, KeepsTheCallsOfTwoBranchesApart) {
  EXPECT_TRUE(leaves_alone(share_common_subexpressions, R"(
    def @main(%c: bool, %x: float32) { if (%c) { exp(%x) } else { -exp(%x) } }
  )"));
}

TEST(Share, KeepsCallsThatDifferInOrderOrAttributes) {
  EXPECT_TRUE(leaves_alone(share_common_subexpressions, R"(
    def @main(%x: Tensor[(2, 2), float32], %y: Tensor[(2, 2), float32]) {
      (%x - %y, %y - %x, sum(%x, axis=[0]), sum(%x, axis=[1]))
    }
  )"));
}

TEST(Share, DoesNotMakeAClosureCaptureMore) {
  EXPECT_TRUE(leaves_alone(share_common_subexpressions, R"(
    def @main(%x: float32) { (exp(%x), fn() { exp(%x) }) }
  )"));
}

TEST(Share, ExtendsAWideConcatenationThatIsStoredAlready) {
  std::string parts = "%x";
  for (int i = 1; i < 17; ++i) parts += i % 2 == 0 ? ", %x" : ", %y";
  const std::string head = "def @main(%x: Tensor[(2), float32], %y: Tensor[(3), float32]) { ";
  const std::string listing =
      after(share_common_subexpressions,
            head + "(concatenate((" + parts + ")), concatenate((" + parts + ", %y, %y))) }");
  EXPECT_NE(listing.find("Tensor[(48), float32] = core.concat(%0, %y, %y, axis=0)"), std::string::npos)
      << listing;
  EXPECT_TRUE(leaves_alone(share_common_subexpressions,
                           head + "(concatenate((" + parts + ")), concatenate((%y, " + parts + "))) }"));
}

}  // namespace
}  // namespace relay::compiler::test
