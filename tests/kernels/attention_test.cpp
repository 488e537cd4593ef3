#include <gtest/gtest.h>

#include <cmath>

#include "tests/kernels/contraction_check.h"

namespace relay::compiler {
namespace {

int64_t random_length(Dice& dice) { return dice.one_in(3) ? dice.between(0, 4) : dice.between(1, 70); }

TEST(Attention, MatchesPlainLoopsAtRandomSizes) {
  Dice dice{std::mt19937(6)};
  for (const Target& target : test_targets()) {
    for (int i = 0; i < 8 && !HasFailure(); ++i) {
      AttentionExample e{dice.between(1, 3),
                         random_length(dice),
                         random_length(dice),
                         dice.between(1, 40),
                         dice.pick<int64_t>({32, dice.between(1, 70)}),
                         dice.one_in(3),
                         dice.one_in(2),
                         false,
                         dice.one_in(2),
                         dice.one_in(4)};
      const ContractionCheck check(
          e.build(), target, dice,
          {.constant_weights = false, .adjust = dice.one_in(2) ? small_blocks(dice) : nullptr});
      for (int run = 0; run < (e.symbolic_lengths || e.symbolic_heads ? 8 : 1); ++run) {
        check.expect_agreement(e.build(), plain_loops(e));
        if (e.symbolic_lengths) e.rows = random_length(dice), e.positions = random_length(dice);
        if (e.symbolic_heads) e.depth = random_length(dice), e.columns = random_length(dice);
      }
    }
  }
}

TEST(Attention, HandlesMaskedBlocksAndWhollyMaskedRows) {
  Dice dice;
  // Row 0 sees nothing, and the others see only the last positions, so whole blocks before them are masked.
  const auto mask = [](std::vector<NDArray>& inputs) {
    const int64_t positions = inputs[3].shape()[1];
    for (int64_t i = 0; i < inputs[3].size(); ++i) {
      if (i % positions < positions - i / positions) inputs[3].data_as<float>()[i] = -INFINITY;
    }
  };
  for (const bool zero : {false, true}) {
    AttentionExample e{2, 1, 450, 16, 16, false, true, zero, true};
    const ContractionCheck check(e.build(), Target::native(), dice,
                                 {.constant_weights = false, .prepare = mask});
    for (const int64_t rows : {2, 41}) {
      e.rows = rows;
      check.expect_agreement(e.build(), plain_loops(e));
    }
  }
}

}  // namespace
}  // namespace relay::compiler
