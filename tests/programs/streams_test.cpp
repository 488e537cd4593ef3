// Streams: their controls, and what a step costs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/driver/compile.h"
#include "compiler/driver/load.h"
#include "tests/programs/count_allocations.h"
#include "tests/programs/run_everywhere.h"

namespace relay::compiler {
namespace {

TEST(Streams, CarryTheirControls) {
  EXPECT_EQ(run_everywhere(R"(
    def @counter(%first: int64) -> fn(int64) -> int64 {
      let %count = ref(%first);
      stream(fn(%k: int64) { ref_write(%count, ref_read(%count) + %k); ref_read(%count) },
             (fn() { @counter(ref_read(%count)) }, fn(%n: int64) { ref_write(%count, %n) }, fn() { ref_read(%count) }))
    }
    def @main() {
      let %a = @counter(5i64);
      let %b = copy_stream(%a);
      cut_stream(%a, 2);
      (%a(1i64), %b(1i64), stream_length(%a))
    }
  )"),
            "(3, 6, 3)");
}

TEST(Streams, AreNotMadeOfEveryClosure) {
  const std::string outcome = run_everywhere("def @main() { stream_length(fn(%k: int32) { %k }) }");
  EXPECT_THAT(outcome, testing::HasSubstr("this function is not a stream"));
  EXPECT_THAT(outcome, testing::Not(testing::HasSubstr("MISMATCH")));
}

class GrowingStream : public testing::Test {
 protected:
  static constexpr int64_t kRowBytes = 2 * 16 * 4;

  static Ref<Executable> executable() {
    Module module = load_relay_text(R"(
      def @main(%x: Tensor[(2, ?, 16), float32], %past: Tensor[(2, ?, 16), float32]) {
        let %present = concatenate((%past, %x), axis=1);
        (sum(%present), %present)
      })",
                                    "test.relay");
    add_stream_to_main(module, {"past=output_1"}, "float32");
    return Executable::from_program(compile(std::move(module)));
  }

  void step(int count) {
    for (int i = 0; i < count; ++i) vm_.call_closure(stream_, {&row_, 1});
  }

  int64_t bytes_copied_by_steps(int count) {
    vm_.start_profiling();
    step(count);
    return vm_.stop_profiling().copied_bytes;
  }

  VirtualMachine vm_{executable(), {.threads = 1, .run = {.timeout_seconds = 600}}};
  ObjectRef stream_ = vm_.call("start", {});
  ObjectRef row_ = NDArray::zeros(DType::Float32, {2, 1, 16});
};

TEST_F(GrowingStream, CopiesOnlyItsNewRowsEvenAfterACut) {
  EXPECT_EQ(bytes_copied_by_steps(500), 500 * kRowBytes);
  const int64_t length = 400;
  vm_.call("cut_stream", {{stream_, NDArray::copy_of(DType::Int64, {}, &length)}});
  EXPECT_EQ(bytes_copied_by_steps(200), 200 * kRowBytes);
}

TEST_F(GrowingStream, AsksTheHeapForNothing) {
#ifdef RELAY_SANITIZE
  GTEST_SKIP() << "this build never reuses a block, so that a use after free shows";
#endif
  step(3);
  EXPECT_EQ(count_allocations([&] { step(300); }), 0);
}

TEST_F(GrowingStream, IsChargedForWhatItHolds) {
  step(3000);
  EXPECT_THAT(vm_.memory_in_use(),
              testing::AllOf(testing::Ge(3000 * kRowBytes), testing::Le(5000 * kRowBytes)));
  stream_ = nullptr;
  EXPECT_LT(vm_.memory_in_use(), 1000 * kRowBytes);
}

}  // namespace
}  // namespace relay::compiler
