// RELAY_SEEDS=FIRST-LAST chooses other seeds than the few that every change must pass.

#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/programs/random_program.h"

namespace relay::compiler {
namespace {

auto seeds() {
  const char* const given = std::getenv("RELAY_SEEDS");
  const std::string range = given != nullptr ? given : "0-29";
  return testing::Range<uint64_t>(std::stoull(range), std::stoull(range.substr(range.find('-') + 1)) + 1);
}

void expect_agreement(const TestProgram& program) {
  SCOPED_TRACE(program.text);
  std::string result;
  try {
    result = run_everywhere(program);
  } catch (const Error& error) {
    result = error.what();
  }
  EXPECT_TRUE(result.starts_with("(")) << result;
}

class RandomPrograms : public testing::TestWithParam<uint64_t> {};

TEST_P(RandomPrograms, Control) { expect_agreement(random_program(ProgramStyle::Control, GetParam())); }
TEST_P(RandomPrograms, Tensors) { expect_agreement(random_program(ProgramStyle::Tensors, GetParam())); }
TEST_P(RandomPrograms, Mixed) { expect_agreement(random_program(ProgramStyle::Mixed, GetParam())); }

INSTANTIATE_TEST_SUITE_P(Seed, RandomPrograms, seeds(), testing::PrintToStringParamName());

}  // namespace
}  // namespace relay::compiler
