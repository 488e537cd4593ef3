#include "compiler/schedule/share_kernels.h"

#include <fmt/core.h>

#include "compiler/passes/dead_code.h"
#include "compiler/passes/fuse.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

void fuse_only(Module& module) { fuse_into_kernels(module, true); }

void fuse_and_share(Module& module) {
  fuse_only(module);
  eliminate_dead_code(module);
  TargetVariants one_target;
  share_kernels(module, one_target);
}

/// Calls a closure on a function of each of the first rows of a matrix.
std::string row_by_row(int rows) {
  std::string text = "def @main(%x: Tensor[(8, 4), float32], %f: fn(Tensor[(1, 4), float32]) -> ()) {";
  for (int row = 0; row < rows; ++row)
    text += fmt::format("%f(exp(strided_slice(%x, begin=[{}], end=[{}], strides=[1])));", row, row + 1);
  return text + "() }";
}

TEST(ShareKernels, PassesTheConstantsThatDifferAsSizes) {
  EXPECT_EQ(after(fuse_and_share, row_by_row(8)), R"(
def @main(%x: Tensor[(8, 4), float32], %f: fn (Tensor[(1, 4), float32]) -> ()) -> () {
  let %0: Tensor[(1, 4), float32] = call_tir(@"strided_slice+exp", (%x,), 0);
  let %1: () = %f(%0);
  let %2: Tensor[(1, 4), float32] = call_tir(@"strided_slice+exp", (%x,), 1);
  let %3: () = %f(%2);
  let %4: Tensor[(1, 4), float32] = call_tir(@"strided_slice+exp", (%x,), 2);
  let %5: () = %f(%4);
  let %6: Tensor[(1, 4), float32] = call_tir(@"strided_slice+exp", (%x,), 3);
  let %7: () = %f(%6);
  let %8: Tensor[(1, 4), float32] = call_tir(@"strided_slice+exp", (%x,), 4);
  let %9: () = %f(%8);
  let %10: Tensor[(1, 4), float32] = call_tir(@"strided_slice+exp", (%x,), 5);
  let %11: () = %f(%10);
  let %12: Tensor[(1, 4), float32] = call_tir(@"strided_slice+exp", (%x,), 6);
  let %13: () = %f(%12);
  let %14: Tensor[(1, 4), float32] = call_tir(@"strided_slice+exp", (%x,), 7);
  let %15: () = %f(%14);
  let %16: () = ();
  %16
}

generated kernel @"strided_slice+exp":
in b0: float32[8, 4]
out b1: float32[1, 4]
map i0 < 1, i1 < 4
t0 = b0(n0, i1)
t1 = exp(t0)
store t1
)");
}

TEST(ShareKernels, LeavesAFewKernelsTheirConstants) {
  EXPECT_EQ(after(fuse_and_share, row_by_row(3)), after(fuse_only, row_by_row(3)));
}

}  // namespace
}  // namespace relay::compiler::test
