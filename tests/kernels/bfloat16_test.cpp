// --compute bf16. On operands that bfloat16 holds exactly, its micro-kernels must be as right as any other.

#include <gtest/gtest.h>

#include "runtime/float16.h"
#include "tests/kernels/contraction_check.h"

namespace relay::compiler {
namespace {

/// Moves the first two inputs a little off the values of bfloat16, which rounding must undo.
void blur_operands(std::vector<NDArray>& inputs) {
  for (const int slot : {0, 1}) {
    for (float& x : std::span(inputs[slot].data_as<float>(), inputs[slot].size()))
      x = from_bfloat16(to_bfloat16(x)) * ((&x - inputs[slot].data_as<float>()) % 2 == 0 ? 1.001F : 0.999F);
  }
}

Reference on_rounded_operands(const Reference& exact) {
  return [exact](std::vector<Numbers> inputs) {
    for (const int slot : {0, 1}) {
      for (double& x : inputs[slot]) x = from_bfloat16(to_bfloat16(x));
    }
    return exact(inputs);
  };
}

void for_each_rounding_micro_kernel(
    const std::function<void(const Target&, ContractionCheck::Options)>& check) {
  int met = 0;
  for (const char* name : {"x86-64-v4+bf16", "x86-64-v4+amx", "x86-64-v4+bf16+amx", "aarch64+bf16"}) {
    const Target target = Target::named(name);
    for (const MicroKernel& micro : catalog_for(target).micro_kernels) {
      if (!micro.rounds || !target.runs_on_host()) continue;
      ++met;
      check(target, {.constant_weights = micro.right == DType::BFloat16,
                     .schedule = {.rounds_operands = true},
                     .micro_kernel = micro,
                     .prepare = blur_operands});
    }
  }
  if (met == 0) GTEST_SKIP() << "this CPU cannot multiply bfloat16";
}

TEST(Bfloat16, ProductsRoundBothOperandsToNearest) {
  Dice dice;
  for_each_rounding_micro_kernel([&](const Target& target, ContractionCheck::Options options) {
    for (const bool symbolic : {false, true}) {
      const MatMulExample e{.batch = 2,
                            .rows = dice.between(25, 90),
                            .depth = dice.between(30, 150),
                            .columns = dice.between(20, 100),
                            .right_transposed = symbolic,
                            .symbolic_rows = symbolic};
      if (symbolic) options.adjust = small_blocks(dice);
      ContractionCheck(e.build(), target, dice, options)
          .expect_agreement(e.build(), on_rounded_operands(plain_loops(e)));
    }
  });
}

TEST(Bfloat16, ConvolutionsRoundBothOperandsToNearest) {
  Dice dice;
  for_each_rounding_micro_kernel([&](const Target& target, const ContractionCheck::Options& options) {
    for (const int64_t channels : {3, 37}) {
      const ConvolutionExample::Axis axis{13, 3, dice.between(1, 2), 1, 1, 1};
      const ConvolutionExample e{2, {axis, axis}, channels, 40};
      if (!options.constant_weights) continue;
      ContractionCheck(e.build(), target, dice, options)
          .expect_agreement(e.build(), on_rounded_operands(plain_loops(e)));
    }
  });
}

TEST(Bfloat16, IsUsedOnlyWhereAskedForAndFaster) {
  const Example example = MatMulExample{.rows = 128, .depth = 256, .columns = 256}.build();
  const std::vector<StoredWeights> known = {nullptr, NDArray::zeros(DType::Float32, example.shape_of(1)),
                                            nullptr};
  const auto chosen = [&](const char* target, bool rounds, bool stays_float32 = false) {
    Kernel kernel = example.kernel;
    kernel.stays_float32 = stays_float32;
    const Schedule best = candidate_schedules(kernel, known, catalog_for(Target::named(target)),
                                              {.rounds_operands = rounds})[0];
    return std::string(micro_kernel_of(best)->name);
  };
  EXPECT_EQ(chosen("x86-64-v4+bf16", true), "bf16-pairs");
  EXPECT_EQ(chosen("x86-64-v4+bf16+amx", true), "amx-bf16");
  EXPECT_EQ(chosen("aarch64+bf16", true), "bfmmla");
  EXPECT_EQ(chosen("x86-64-v4+bf16", false), "float32");
  EXPECT_EQ(chosen("x86-64-v4+bf16+amx", false), "amx-float32");
  EXPECT_EQ(chosen("x86-64-v4+bf16", true, true), "float32");
  EXPECT_EQ(chosen("x86-64-v4", true), "float32");
}

}  // namespace
}  // namespace relay::compiler
