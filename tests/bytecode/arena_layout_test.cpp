#include "compiler/bytecode/arena_layout.h"

#include <gtest/gtest.h>

#include <random>

namespace relay::compiler::bytecode {
namespace {

TEST(ArenaLayout, OfAChainNeedsTwoTensors) {
  const Dim n = Dim::size("n");
  std::vector<Lifetime> fixed;
  std::vector<Lifetime> open;
  for (int i = 0; i < 100; ++i) {
    fixed.push_back({1000, i, i + 1, 0, 0});
    open.push_back({n * (1 + (i % 3)), i, i + 1, 0, 0});
  }
  EXPECT_EQ(lay_out_arena(fixed).fixed_bytes, 2048);
  EXPECT_EQ(lay_out_arena(open).slots.size(), 2);
}

TEST(ArenaLayout, KeepsLiveTensorsApartAndGivesEachItsSizeInTime) {
  const Dim early = Dim::size("early");
  const Dim late = Dim::size("late");
  std::mt19937 random(2);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Lifetime> tensors;
    for (int i = 0; i < 30; ++i) {
      const int stage = i / 15;
      const size_t kind = random() % (2 + stage);
      const Dim unit = kind == 0 ? Dim(1) : kind == 1 ? early : late;
      tensors.push_back(
          {unit * (random() % 300), i, i + static_cast<int>(random() % 8), stage, kind == 2 ? 1 : 0});
    }
    const ArenaLayout layout = lay_out_arena(tensors);
    const int64_t sizes[] = {static_cast<int64_t>(random() % 50), static_cast<int64_t>(random() % 50)};
    const auto value = [&](const Dim& dim) {
      return substitute(dim, [&](const Dim& symbol) { return Dim(sizes[symbol == late ? 1 : 0]); })
          .constant()
          .value();
    };

    for (size_t a = 0; a < tensors.size(); ++a) {
      const ArenaLayout::Home& home = layout.homes[a];
      if (home.slot) {
        const ArenaLayout::Slot& slot = layout.slots[*home.slot];
        ASSERT_GE(value(slot.bytes), value(tensors[a].bytes));
        ASSERT_LE(slot.stage, tensors[a].stage);
        ASSERT_TRUE(slot.stage == 1 || !depends_on(slot.bytes, late));
      } else {
        ASSERT_LE(home.offset + value(tensors[a].bytes), layout.fixed_bytes);
      }
      for (size_t b = a + 1; b < tensors.size() && tensors[b].start <= tensors[a].end; ++b) {
        const ArenaLayout::Home& other = layout.homes[b];
        if (home.slot || other.slot) {
          ASSERT_NE(home.slot, other.slot);
        } else {
          ASSERT_LE(std::min(home.offset + value(tensors[a].bytes), other.offset + value(tensors[b].bytes)),
                    std::max(home.offset, other.offset));
        }
      }
    }
  }
}

}  // namespace
}  // namespace relay::compiler::bytecode
