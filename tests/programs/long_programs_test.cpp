// Programs of many functions, closures or arms. The compiler's work is counted in allocations.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/driver/compile.h"
#include "compiler/driver/load.h"
#include "tests/programs/count_allocations.h"
#include "tests/programs/run_everywhere.h"

namespace relay::compiler {
namespace {

/// `pattern` for each number {0} below `count`, with the next in a ring as {1}.
std::string for_each_number(int count, const std::string& pattern) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i, (i + 1) % count);
  return text;
}

std::string function_ring(int count) {
  return for_each_number(count,
                         "def @f{0}(%k: int32, %z: int32) -> int32 {{ if (%k == 0) {{ %z + {0} }} else {{ "
                         "@f{1}(%k - 1, %z) }} }}\n") +
         "def @main(%k: int32) { @f0(%k, %k) }";
}

std::string closure_ring(int count) {
  return "def @main(%z: int32) {" +
         for_each_number(count,
                         "let %f{0} = fn(%k: int32) -> int32 {{ if (%k == 0) {{ %z + {0} }} else {{ %f{1}(%k "
                         "- 1) }} }};\n") +
         "%f0(%z) }";
}

std::string else_if_chain(int count) {
  return "def @main(%k: int32) { %0 = %k * 2;" +
         for_each_number(count, "if (%0 <= {0}) {{ %k + {0} }} else ") + "{ -1 } }";
}

TEST(LongPrograms, CompileInProportionToTheirLength) {
  for (const auto write : {function_ring, closure_ring, else_if_chain}) {
    const auto allocations_for = [&](int count) {
      const std::string text = write(count);
      return count_allocations([&] { compile(load_relay_text(text, "test.relay")); });
    };
    allocations_for(2);  // Fills the tables that are made once.
    EXPECT_LE(allocations_for(1500), 12 * allocations_for(150)) << write(2);
  }
}

TEST(LongPrograms, GoRoundARing) {
  EXPECT_EQ(run_everywhere(function_ring(150), {int32(457)}), "464");
  EXPECT_EQ(run_everywhere(closure_ring(150), {int32(457)}), "464");
}

TEST(LongPrograms, CallAClosureOfARingWithoutMakingTheOthers) {
  VirtualMachine vm(Executable::from_program(compile(load_relay_text(closure_ring(100), "test.relay"))),
                    {.threads = 1});
  vm.start_profiling(false);
  vm.call("main", {{int32(1000)}});
  EXPECT_LT(vm.stop_profiling().instructions, 5 * 1000);
}

TEST(ElseIf, ChainsAThousandArms) {
  const std::string text = else_if_chain(1000);
  EXPECT_EQ(run_everywhere(text, {int32(333)}), "999");
  EXPECT_EQ(run_everywhere(text, {int32(500)}), "-1");
}

TEST(ElseIf, TestsInOrderUpToTheArmThatItTakes) {
  // Each turn tail-calls from another arm, and checks how many conditions ran.
  const std::string text = R"(
    def @turn(%k: int32, %tests: ref(int32)) -> int32 {
      let %is = fn(%i: int32) { if (ref_read(%tests) != %i) { fail("out of order") } else { ref_write(%tests, %i + 1); %k <= %i } };
      )" + for_each_number(100, "if (%is({0})) {{ @turn({0} + ref_read(%tests) - %k, ref(0)) }} else ") +
                           R"({ %k + ref_read(%tests) }
    }
    def @main(%k: int32) { @turn(%k, ref(0)) })";
  EXPECT_EQ(run_everywhere(text, {int32(0)}, {.max_call_depth = 10}), "200");
}

TEST(ElseIf, RunsASharedNodeOnlyWhereItsUsesMeet) {
  const auto arms = [](int first) {
    return for_each_number(100, fmt::format("if (%k == {} + {{0}}) {{{{ 0 }}}} else ", first));
  };
  const std::string text =
      "def @main(%k: int32) { let %runs = ref(0); %0 = (ref_write(%runs, ref_read(%runs) + 1); 7);"
      "let %value = " +
      arms(0) + "if (%k == 100) { %0 } else " + arms(101) + "{ %0 * 2 }; (%value, ref_read(%runs)) }";
  EXPECT_EQ(run_everywhere(text, {int32(99)}), "(0, 0)");
  EXPECT_EQ(run_everywhere(text, {int32(100)}), "(7, 1)");
  EXPECT_EQ(run_everywhere(text, {int32(150)}), "(0, 1)");
  EXPECT_EQ(run_everywhere(text, {int32(300)}), "(14, 1)");
}

}  // namespace
}  // namespace relay::compiler
