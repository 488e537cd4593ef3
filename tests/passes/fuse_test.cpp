#include "compiler/passes/fuse.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

void fuse_all(Module& module) { fuse_into_kernels(module, true); }
void fuse_none(Module& module) { fuse_into_kernels(module, false); }

TEST(Fuse, JoinsElementwiseOperators) {
  EXPECT_EQ(after(fuse_all, R"(
    def @main(%x: Tensor[(n), float32]) { exp(%x) + %x }
  )"),
            R"(
def @main(%x: Tensor[(n), float32]) -> Tensor[(n), float32] {
  let %0: Tensor[(n), float32] = call_tir(@"exp+add", (%x,), n);
  %0
}

generated kernel @"exp+add":
in b0: float32[n0]
out b1: float32[n0]
map i0 < n0
t0 = b0(i0)
t1 = exp(t0)
t2 = add(t1, t0)
store t2
)");
}

TEST(Fuse, GivesEachOperatorAKernelWhenItIsOff) {
  EXPECT_EQ(after(fuse_none, R"(
    def @main(%x: Tensor[(n), float32]) { exp(%x) + %x }
  )"),
            R"(
def @main(%x: Tensor[(n), float32]) -> Tensor[(n), float32] {
  let %0: Tensor[(n), float32] = call_tir(@exp, (%x,), n);
  let %1: Tensor[(n), float32] = call_tir(@add, (%0, %x), n);
  %1
}

generated kernel @exp:
in b0: float32[n0]
out b1: float32[n0]
map i0 < n0
t0 = b0(i0)
t1 = exp(t0)
store t1

generated kernel @add:
in b0: float32[n0]
in b1: float32[n0]
out b2: float32[n0]
map i0 < n0
t0 = b0(i0)
t1 = b1(i0)
t2 = add(t0, t1)
store t2
)");
}

TEST(Fuse, GivesAProductItsStridesAndItsEpilogue) {
  EXPECT_EQ(after(fuse_all, R"(
    def @main(%x: Tensor[(3, 4), float32], %w: Tensor[(5, 4), float32], %bias: Tensor[(5), float32]) {
      nn.relu(nn.dense(%x, %w) + %bias)
    }
  )"),
            R"(
def @main(%x: Tensor[(3, 4), float32], %w: Tensor[(5, 4), float32], %bias: Tensor[(5), float32]) -> Tensor[(3, 5), float32] {
  let %0: Tensor[(3, 5), float32] = call_tir(@"nn.dense+add+nn.relu", (%x, %w, %bias));
  %0
}

generated kernel @"nn.dense+add+nn.relu":
in b0: float32[3, 4]
in b1: float32[5, 4]
in b2: float32[5]
out b3: float32[3, 5]
matmul float32 i0 < 3, i1 < 5, i2 < 4
batch
left b0(4 * i0 + i2)
right b1(4 * i1 + i2)
t0 = b2(i1)
t1 = add(sum, t0)
t2 = max(t1, float32(0))
store t2 at 5 * i0 + i1
)");
}

TEST(Fuse, MakesOneKernelOfAttention) {
  EXPECT_EQ(after(fuse_all, R"(
    def @main(%q: Tensor[(8, 4), float32], %k: Tensor[(6, 4), float32], %v: Tensor[(6, 5), float32]) {
      nn.matmul(nn.softmax(nn.dense(%q, %k) * 0.5f), %v)
    }
  )"),
            R"(
def @main(%q: Tensor[(8, 4), float32], %k: Tensor[(6, 4), float32], %v: Tensor[(6, 5), float32]) -> Tensor[(8, 5), float32] {
  let %0: Tensor[(8, 5), float32] = call_tir(@"nn.dense+multiply+nn.softmax+nn.matmul", (%q, %k, %v));
  %0
}

generated kernel @"nn.dense+multiply+nn.softmax+nn.matmul":
in b0: float32[8, 4]
in b1: float32[6, 4]
in b2: float32[6, 5]
out b3: float32[8, 5]
attention i0 < 8, i1 < 6, i2 < 4, i3 < 5
batch
query b0(4 * i0 + i2)
key b1(4 * i1 + i2)
value b2(5 * i1 + i3)
t0 = multiply(sum, float32(0.5))
score t0
store sum at 5 * i0 + i3
)");
}

TEST(Fuse, ScalesTheScoresInsteadOfTheKeys) {
  const std::string fused = after(fuse_all, R"(
    def @main(%q: Tensor[(8, 4), float32], %k: Tensor[(6, 4), float16], %v: Tensor[(6, 5), float32]) {
      nn.matmul(nn.softmax(nn.dense(%q, cast(%k, dtype="float32") * 0.5f)), %v)
    }
  )");
  EXPECT_NE(fused.find("(%q, %k, %v)"), std::string::npos) << fused;
  EXPECT_NE(fused.find("t0 = multiply(sum, float32(0.5))\nscore t0"), std::string::npos) << fused;
}

TEST(Fuse, DoesNotRepeatCostlyWorkForEachRow) {
  EXPECT_EQ(after(fuse_all, R"(
    def @main(%x: Tensor[(64, 32), float32], %y: Tensor[(32), float32]) { %x * erf(%y) }
  )"),
            R"(
def @main(%x: Tensor[(64, 32), float32], %y: Tensor[(32), float32]) -> Tensor[(64, 32), float32] {
  let %0: Tensor[(32), float32] = call_tir(@erf, (%y,));
  let %1: Tensor[(64, 32), float32] = call_tir(@multiply, (%x, %0));
  %1
}

generated kernel @erf:
in b0: float32[32]
out b1: float32[32]
map i0 < 32
t0 = b0(i0)
t1 = erf(t0)
store t1

generated kernel @multiply:
in b0: float32[64, 32]
in b1: float32[32]
out b2: float32[64, 32]
map i0 < 64, i1 < 32
t0 = b0(i0, i1)
t1 = b1(i1)
t2 = multiply(t0, t1)
store t2
)");
}

}  // namespace
}  // namespace relay::compiler::test
