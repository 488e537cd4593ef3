#include "compiler/passes/drop_unused.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

TEST(DropUnused, DropsWhatNoExportedFunctionReaches) {
  EXPECT_EQ(after(drop_unused_functions, R"(
    def @dead(%n: int32, exported=False) -> int32 { @dead(%n) }
    def @live(%n: int32, exported=False) { -%n }
    def @main(%n: int32) { @live(%n) }
  )"),
            R"(
def @main(%n: int32) -> int32 {
  let %0: int32 = @live(%n);
  %0
}

def @live(%n: int32, exported=False) -> int32 {
  let %0: int32 = negative(%n);
  %0
}
)");
}

TEST(DropUnused, KeepsExportedFunctionsAndThoseUsedAsClosures) {
  EXPECT_TRUE(leaves_alone(drop_unused_functions, R"(
    def @hidden(%n: int32, exported=False) { -%n }
    def @uncalled(%n: int32) { %n }
    def @main() { @hidden }
  )"));
}

}  // namespace
}  // namespace relay::compiler::test
