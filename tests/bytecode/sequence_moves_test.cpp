#include "compiler/bytecode/sequence_moves.h"

#include <gtest/gtest.h>

#include <random>

namespace relay::compiler::bytecode {
namespace {

using Kind = Operand::Kind;

TEST(SequenceMoves, ActAsIfAtOnceAndLeaveNoObjectBehind) {
  constexpr int kRegisters = 8;
  constexpr int kEmpty = -1;
  constexpr int kConstant = 100;
  std::mt19937 random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    // Each register that is a source holds an object, which is its own number.
    std::vector<int> registers(kRegisters + 1, kEmpty);
    std::vector<int> expected = registers;
    std::vector<Operand> sources(1 + (random() % 6));
    for (size_t to = 0; to < sources.size(); ++to) {
      const int from = static_cast<int>(random() % (trial % 2 == 0 ? sources.size() : kRegisters));
      const bool is_constant = random() % 8 == 0;
      sources[to] = Operand::of(is_constant ? Kind::Constant : Kind::Moved, from);
      expected[to] = is_constant ? kConstant : registers[from] = from;
    }
    for (const auto& [to, from] : sequence_moves(sources, [] { return kRegisters; })) {
      ASSERT_EQ(registers[to], kEmpty);
      registers[to] = from.kind() == Kind::Constant ? kConstant : registers[from.index()];
      if (from.kind() == Kind::Moved) registers[from.index()] = kEmpty;
    }
    ASSERT_EQ(registers, expected) << "trial " << trial;
  }
}

}  // namespace
}  // namespace relay::compiler::bytecode
