#include "compiler/passes/decode_weights.h"

#include "compiler/passes/fuse.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

void fuse_and_decode(Module& module) {
  fuse_into_kernels(module, true);
  decode_unpacked_weights(module);
}

TEST(DecodeWeights, GivesAKernelToNarrowWeightsThatWereNotPacked) {
  EXPECT_EQ(after(fuse_and_decode, R"(
    def @main(%x: Tensor[(8, 64), float32], %w: Tensor[(64, 64), float16]) {
      nn.matmul(%x, cast(%w, dtype="float32"))
    }
  )",
                  {{"w", NDArray::zeros(DType::Float16, {64, 64})}}),
            "@@");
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
