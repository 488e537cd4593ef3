#include "compiler/passes/examined_sums.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/fuse.h"
#include "compiler/tir/kernel.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

/// Whether the pass marks each convolution, in order, when `%y` is the first one's result.
std::vector<bool> marks_when_giving(const std::string& result) {
  Module module = typed_module(R"(
    def @main(%x: Tensor[(1, 4, 6, 6), float32], %w: Tensor[(4, 4, 3, 3), float32]) {
      let %y = nn.conv2d(%x, %w);
  )" + result + "}");
  fuse_into_kernels(module, true);
  eliminate_dead_code(module);
  mark_examined_sums(module);
  std::vector<bool> marks;
  for_each_binding(module.functions[0].body, [&](const Binding& binding) {
    const auto* call = binding.as<node::CallTir>();
    const auto* convolution = call != nullptr ? std::get_if<ConvolutionKernel>(&call->kernel->body) : nullptr;
    if (convolution != nullptr) marks.push_back(convolution->sums_are_examined);
  });
  return marks;
}

TEST(ExaminedSums, AreThoseThatAreComparedRoundedOrMagnified) {
  for (const char* result : {"%y > %y * %y", "floor(%y)", "sqrt(%y)", "1f / %y", "argmax(%y, axis=[1])"})
    EXPECT_EQ(marks_when_giving(result), std::vector{true}) << result;
}

TEST(ExaminedSums, AreNotThoseThatPassThroughASmoothFunction) {
  for (const char* result : {"%y", "nn.relu(%y)", "nn.leaky_relu(%y, alpha=0.1f)", "%y / 3f", "log(exp(%y))"})
    EXPECT_EQ(marks_when_giving(result), std::vector{false}) << result;
}

TEST(ExaminedSums, AreHiddenByALaterConvolution) {
  EXPECT_EQ(marks_when_giving("floor(nn.conv2d(%y, %w))"), (std::vector{false, true}));
}

}  // namespace
}  // namespace relay::compiler::test
