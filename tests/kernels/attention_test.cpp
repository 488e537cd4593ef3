#include <gtest/gtest.h>

#include <cmath>

#include "tests/kernels/contraction_check.h"

namespace relay::compiler {
namespace {

Reference plain_loops(const AttentionExample& e) {
  return [e](const std::vector<Numbers>& in) {
    Numbers out;
    for (int64_t row = 0; row < e.rows; ++row) {
      for (int64_t head = 0; head < e.heads; ++head) {
        Numbers weights;
        double total = 0;
        for (int64_t p = 0; p < e.positions; ++p) {
          double dot = 0;
          for (int64_t d = 0; d < e.depth; ++d) {
            dot += in[0][(row * e.heads + head) * e.depth + d] *
                   in[1][e.key_transposed ? (head * e.depth + d) * e.positions + p
                                          : (p * e.heads + head) * e.depth + d];
          }
          total +=
              weights.emplace_back(std::exp(dot / 4 + in[3][e.mask_has_rows ? row * e.positions + p : p]));
        }
        for (int64_t column = 0; column < e.columns; ++column) {
          double sum = 0;
          for (int64_t p = 0; p < e.positions && (total != 0 || !e.masked_rows_give_zero); ++p) {
            sum += weights[p] / total * in[2][(p * e.heads + head) * e.columns + column];
          }
          out.push_back(sum);
        }
      }
    }
    return out;
  };
}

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
