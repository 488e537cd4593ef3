#include "compiler/passes/decode_weights.h"

#include "compiler/passes/fuse.h"
#include "runtime/float16.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

void fuse_and_decode(Module& module) {
  fuse_into_kernels(module, true);
  decode_unpacked_weights(module);
}

TEST(DecodeWeights, GivesAKernelToNarrowWeightsThatWereNotPacked) {
  const NDArray halves = NDArray::zeros(DType::Float16, {64, 64});
  halves.data_as<uint16_t>()[1] = to_float16(1);
  EXPECT_EQ(after(fuse_and_decode, R"(
    def @main(%x: Tensor[(8, 64), float32], %w: Tensor[(64, 64), float16]) {
      nn.matmul(%x, cast(%w, dtype="float32"))
    }
  )",
                  {{"w", halves}}),
            R"(
def @main(%x: Tensor[(8, 64), float32]) -> Tensor[(8, 64), float32] {
  let %w: Tensor[(64, 64), float16] = [0 1 0 0 0 0 0 0 0 0 0 0 ...];
  let %0: Tensor[(64, 64), float32] = call_tir(@cast, (%w,));
  let %1: Tensor[(8, 64), float32] = call_tir(@nn.matmul, (%x, %0));
  %1
}

generated kernel @cast:
in b0: float16[64, 64]
out b1: float32[64, 64]
map i0 < 64, i1 < 64
t0 = b0(i0, i1)
t1 = cast<float32>(t0)
store t1

generated kernel @nn.matmul:
in b0: float32[8, 64]
in b1: float32[64, 64]
out b2: float32[8, 64]
matmul float32 i0 < 8, i1 < 64, i2 < 64
batch
left b0(64 * i0 + i2)
right b1(i1 + 64 * i2)
store sum at 64 * i0 + i1
)");
}

TEST(DecodeWeights, LeavesWideWeights) {
  const std::string text = R"(
    def @main(%x: Tensor[(8, 64), float32], %w: Tensor[(64, 64), float32]) { nn.matmul(%x, %w) }
  )";
  const NamedTensors weights = {{"w", counting({64, 64})}};
  EXPECT_EQ(after(fuse_and_decode, text, weights),
            after([](Module& module) { fuse_into_kernels(module, true); }, text, weights));
}

}  // namespace
}  // namespace relay::compiler::test
