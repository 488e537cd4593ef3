#include "compiler/passes/cache_layout.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

TEST(CacheLayout, CarriesTheGrowingAxisFirst) {
  EXPECT_EQ(after(grow_caches_outermost, R"(
    def @main(%cache: Tensor[(2, ?), float32], %new: Tensor[(2, 1), float32], %stop: bool)
        -> Tensor[(2, ?), float32] {
      if (%stop) { %cache } else { @main(concatenate((%cache, %new), axis=1), %new, True) }
    }
  )"),
            R"(
def @main(%cache: Tensor[(2, ?), float32], %new: Tensor[(2, 1), float32], %stop: bool) -> Tensor[(2, ?), float32] {
  dim d0 = axis_length(%cache, 1);
  let %0: Tensor[(d0, 2), float32] = core.transpose(%cache, axes=[1, 0]);
  let %1: Tensor[(2, d1), float32] = @main_loop(%0, %new, %stop);
  %1
}

def @main_loop(%cache: Tensor[(?, 2), float32], %new: Tensor[(2, 1), float32], %stop: bool, exported=False) -> Tensor[(2, ?), float32] {
  dim d0 = axis_length(%cache, 0);
  let %cache_0: Tensor[(2, d0), float32] = core.transpose(%cache, axes=[1, 0]);
  let %0: Tensor[(2, d1), float32] = if (%stop) {
    %cache_0
  } else {
    let %1: Tensor[(1, 2), float32] = core.reshape(%new, shape=[1, 2]);
    let %2: Tensor[(d0 + 1, 2), float32] = core.concat(%cache, %1, axis=0);
    let %3: Tensor[(2, d2), float32] = @main_loop(%2, %new, True);
    %3
  };
  %0
}
)");
}

TEST(CacheLayout, LeavesACacheThatOnlyUnitAxesPrecede) {
  EXPECT_TRUE(leaves_alone(grow_caches_outermost, R"(
    def @main(%cache: Tensor[(1, ?), float32], %new: Tensor[(1, 1), float32], %stop: bool)
        -> Tensor[(1, ?), float32] {
      if (%stop) { %cache } else { @main(concatenate((%cache, %new), axis=1), %new, True) }
    }
  )"));
}

TEST(CacheLayout, LeavesATensorThatGrowsAtItsFront) {
  EXPECT_TRUE(leaves_alone(grow_caches_outermost, R"(
    def @main(%cache: Tensor[(2, ?), float32], %new: Tensor[(2, 1), float32], %stop: bool)
        -> Tensor[(2, ?), float32] {
      if (%stop) { %cache } else { @main(concatenate((%new, %cache), axis=1), %new, True) }
    }
  )"));
}

}  // namespace
}  // namespace relay::compiler::test
