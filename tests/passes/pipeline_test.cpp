#include <elf.h>
#include <gmock/gmock.h>
#include "compiler/driver/compile.h"
#include "tests/passes/after.h"
#include "vm/disassembler.h"

namespace relay::compiler::test {
namespace {

using testing::Contains;
using testing::Not;

std::string bytecode_of(const std::string& text) {
  const Program program = compile(typed_module(text));
  return "\n" + disassemble(program, program.functions.at(0));
}

std::vector<std::string> passes_at(int level) {
  std::vector<std::string> names;
  CompileOptions options = {.optimization_level = level};
  options.after_pass = [&](std::string_view name, const Module&, double) { names.emplace_back(name); };
  compile(typed_module("def @main() { 0 }"), options);
  return names;
}

TEST(Pipeline, StartsEachOptionalPassAtItsLevel) {
  const std::pair<std::string, int> kLevels[] = {
      {"partial-eval", 1},   {"share", 1},         {"cache-layout", 1}, {"layout", 1},
      {"fold-constants", 1}, {"fold-scales", 2},   {"likely-sizes", 3}, {"pool-first", 2},
      {"push-slices", 2},    {"merge-products", 2}};
  for (const auto& [name, level] : kLevels) {
    EXPECT_THAT(passes_at(level), Contains(name));
    EXPECT_THAT(passes_at(level - 1), Not(Contains(name)));
  }
}

TEST(Emit, SharesAKernelAndPutsTemporariesInTheArena) {
  EXPECT_EQ(bytecode_of(R"(
    def @main(%x: Tensor[(4, 4), float32]) {
      nn.matmul(nn.matmul(nn.matmul(nn.matmul(%x, %x), %x), %x), %x)
    }
  )"),
            R"(
export def @main(%x: Tensor[(4, 4), float32]) -> Tensor[(4, 4), float32]  // 2 registers
  arena 128
  kernel k0:nn.matmul, (r0, r0, [0])
  kernel k0:nn.matmul, ([0], r0, [64])
  kernel k0:nn.matmul, ([64], r0, [0])
  r1 = allocate.float32 (4, 4)
  kernel k0:nn.matmul, ([0], r0, r1)
  drop r0
  return ^r1
)");
}

TEST(Emit, CallsNoKernelForScalars) {
  EXPECT_EQ(bytecode_of(R"(
    def @main(%a: int32, %b: int32) { %a * %b + 1 }
  )"),
            R"(
export def @main(%a: int32, %b: int32) -> int32  // 2 registers
  r0 = multiply.i32 r0, r1
  r0 = add.i32 r0, 1
  return r0
)");
}

TEST(Generate, MakesOneSetOfKernelsForEachTarget) {
  const Program program = compile(typed_module("def @main(%x: Tensor[(8), float32]) { %x + %x }"),
                                  {.targets = parse_targets("x86-64-v3,aarch64")});
  // An ELF file names its machine at byte 18.
  std::vector<std::pair<std::string, int>> machines;
  for (const KernelSet& set : program.kernel_sets)
    machines.emplace_back(set.target, static_cast<uint8_t>(set.library.at(18)));
  EXPECT_THAT(machines, testing::ElementsAre(testing::Pair("x86-64-v3", EM_X86_64),
                                             testing::Pair("aarch64", EM_AARCH64)));
}

TEST(Generate, MakesNoneForAProgramWithoutKernels) {
  EXPECT_TRUE(compile(typed_module("def @main(%a: int32) { %a + 1 }")).kernel_sets.empty());
}

}  // namespace
}  // namespace relay::compiler::test
