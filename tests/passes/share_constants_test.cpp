#include "compiler/driver/share_constants.h"

#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

TEST(ShareConstants, GivesEqualBytesOneAddressAndKeepsTheirShapes) {
  Program program;
  program.constants = {counting({2, 300}), counting({600})};
  share_constants(program);
  EXPECT_EQ(program.constants[1].data(), program.constants[0].data());
  EXPECT_EQ(format_shape(program.constants[1].shape()), format_shape(std::vector<int64_t>{600}));
}

TEST(ShareConstants, LeavesThoseThatDifferOnlyAtTheirEnd) {
  Program program;
  program.constants = {counting({600}), counting({600})};
  program.constants[1].data_as<float>()[599] = 0;
  share_constants(program);
  EXPECT_EQ(program.constants[0].data_as<float>()[599], 600);
  EXPECT_EQ(program.constants[1].data_as<float>()[599], 0);
}

}  // namespace
}  // namespace relay::compiler::test
