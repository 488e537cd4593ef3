#include "compiler/passes/partial_eval.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/drop_unused.h"
#include "tests/passes/after.h"

namespace relay::compiler::test {
namespace {

void evaluate_and_drop(Module& module) {
  partial_evaluate(module);
  eliminate_dead_code(module);
  drop_unused_functions(module);
}

TEST(PartialEval, InlinesAKnownClosure) {
  EXPECT_EQ(after(evaluate_and_drop, R"(
    def @main(%x: float32, %k: float32) {
      let %scale = fn(%v: float32) { %v * %k };
      %scale(%scale(%x))
    }
  )"),
            R"(
def @main(%x: float32, %k: float32) -> float32 {
  let %v: float32 = multiply(%x, %k);
  let %0: float32 = multiply(%v, %k);
  %0
}
)");
}

TEST(PartialEval, FollowsKnownTuplesAndReferences) {
  EXPECT_EQ(after(evaluate_and_drop, R"(
    def @main(%a: int32, %b: int32) {
      let %cell = ref((%a, %b));
      ref_write(%cell, (%b, %a));
      ref_read(%cell).0 - %a
    }
  )"),
            R"(
def @main(%a: int32, %b: int32) -> int32 {
  let %0: int32 = subtract(%b, %a);
  %0
}
)");
}

TEST(PartialEval, TakesTheClauseOfAKnownConstructor) {
  EXPECT_EQ(after(evaluate_and_drop, R"(
    type Sign { Plus(int32), Minus(int32) }
    def @main(%n: int32) {
      match (Minus(%n)) { Plus(%v) => %v, Minus(%v) => -%v }
    }
  )"),
            R"(
type Sign {
  Plus(int32),
  Minus(int32),
}

def @main(%n: int32) -> int32 {
  let %0: int32 = negative(%n);
  %0
}
)");
}

TEST(PartialEval, UnrollsARecursionThatSoonEnds) {
  EXPECT_EQ(after(evaluate_and_drop, R"(
    def @power(%x: float32, %n: int32, exported=False) -> float32 {
      if (%n == 1) { %x } else { %x * @power(%x, %n - 1) }
    }
    def @main(%x: float32) { @power(%x, 3) }
  )"),
            R"(
def @main(%x: float32) -> float32 {
  let %0: float32 = multiply(%x, %x);
  let %1: float32 = multiply(%x, %0);
  %1
}
)");
}

TEST(PartialEval, LeavesARecursionOnUnknownValues) {
  EXPECT_TRUE(leaves_alone(evaluate_and_drop, R"(
    def @main(%n: int32) -> int32 {
      if (%n < 2) { %n } else { @main(%n - 1) + @main(%n - 2) }
    }
  )"));
}

TEST(PartialEval, ReadsAReferenceAgainAfterAnUnknownCall) {
  EXPECT_TRUE(leaves_alone(evaluate_and_drop, R"(
    def @main(%f: fn(ref(int32)) -> ()) {
      let %cell = ref(1);
      %f(%cell);
      ref_read(%cell)
    }
  )"));
}

}  // namespace
}  // namespace relay::compiler::test
