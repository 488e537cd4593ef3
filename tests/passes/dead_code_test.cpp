#include "compiler/passes/dead_code.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

std::string swept(const std::string& text) {
  Module module = typed_module(text);
  eliminate_dead_code(module);
  return listing_of(module);
}

TEST(DeadCode, DropsUnusedValuesAndSizes) {
  EXPECT_EQ(swept(R"(
    def @main(%x: Tensor[(?), float32], %y: float32) {
      let %unused = exp(%x) + %x;
      let %never_called = fn() { fail("no"); %y };
      -%y
    }
  )"),
            R"(
def @main(%x: Tensor[(?), float32], %y: float32) -> float32 {
  let %0: float32 = negative(%y);
  %0
}
)");
}

TEST(DeadCode, KeepsWritesAndCalls) {
  EXPECT_EQ(swept(R"(
    def @main(%cell: ref(int32), %f: fn() -> int32) {
      let %unread = ref_read(%cell);
      ref_write(%cell, 1);
      let %ignored = %f();
      0
    }
  )"),
            R"(
def @main(%cell: ref(int32), %f: fn () -> int32) -> int32 {
  let %0: () = ref_write(%cell, 1);
  let %ignored: int32 = %f();
  0
}
)");
}

}  // namespace
}  // namespace relay::compiler::test
