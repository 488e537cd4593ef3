// What the interpreter and the VM must both do.

#include <gmock/gmock.h>

#include "compiler/driver/compile.h"
#include "compiler/interpreter/interpreter.h"
#include "tests/programs/run_everywhere.h"
#include "vm/value_text.h"

namespace relay::compiler {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

template <typename Test>
void in_both_engines(const std::string& text, const RunOptions& options, const Test& test) {
  const Module module = load_with_weights({text});
  Interpreter interpreter(module, options);
  test(interpreter, module.find_function("main").value());
  VirtualMachine machine(Executable::from_program(compile(module)), {.threads = 1, .run = options});
  test(machine, "main");
}

int32_t number_in(const ObjectRef& value) { return *NDArray(value).data_as<int32_t>(); }

TEST(Closures, KeepTheValuesTheySawWhenMade) {
  EXPECT_EQ(run_everywhere(R"(
    def @adder(%k: int32) { fn(%v: int32) { %v + %k } }
    def @main() { let %f = @adder(1); let %g = @adder(10); (%f(0), %g(0)) }
  )"),
            "(1, 10)");
}

TEST(Closures, KeepTheSizesTheySawWhenMade) {
  EXPECT_EQ(run_everywhere(R"(
    def @counter(%x: Tensor[(?), float32]) { fn() { ndarray_size(%x, dtype="int32") } }
    def @main(%a: Tensor[(?), float32], %b: Tensor[(?), float32], %c: int32) {
      let %f = if (%c > 0) { @counter(%a) } else { @counter(%b) };
      (%f(), @counter(%b)())
    }
  )",
                           {floats({1, 2, 3}), floats({1}), int32(1)}),
            "(3, 1)");
}

TEST(Closures, RecurseThroughAReference) {
  EXPECT_EQ(run_everywhere(R"(
    def @main(%n: int32) {
      let %knot = ref(fn(%k: int32) { 0 });
      ref_write(%knot, fn(%k: int32) { if (%k < 2) { %k } else { ref_read(%knot)(%k - 1) + ref_read(%knot)(%k - 2) } });
      let %results = (ref_read(%knot)(%n), ref_read(%knot)(7));
      ref_write(%knot, fn(%k: int32) { 0 });
      %results
    }
  )",
                           {int32(10)}),
            "(55, 13)");
}

TEST(References, ShowWritesThroughAnAliasABranchOrALoop) {
  const std::string program = R"(
    def @main(%c: int32) {
      let %a = ref(1);
      let %b = ref(2);
      let %either = if (%c > 0) { %a } else { %b };
      ref_write(%either, 10);
      let %aliased = (ref_read(%a), ref_read(%b));
      ref_write(%a, 3);
      let %seen = if (%c > 0) { ref_write(%a, 4); 0 } else { ref_read(%a) };
      let %branched = ref_read(%a);
      ref_write(%b, 0);
      let %count = fn(%left: int32) -> () { if (%left > 0) { ref_write(%b, ref_read(%b) + 2); %count(%left - 1) } else { () } };
      %count(%c);
      (%aliased, %seen, %branched, ref_read(%b))
    })";
  EXPECT_EQ(run_everywhere(program, {int32(3)}), "((10, 2), 0, 4, 6)");
  EXPECT_EQ(run_everywhere(program, {int32(0)}), "((1, 10), 3, 3, 0)");
}

/// Far too little for a frame or an object to be left behind by each turn.
const RunOptions kTight = {.max_call_depth = 4, .max_memory = 1 << 20};

TEST(TailCalls, RunInConstantMemory) {
  EXPECT_EQ(run_everywhere(R"(
    def @even(%n: int32) -> bool { if (%n == 0) { True } else { @odd(%n - 1) } }
    def @odd(%n: int32) -> bool { match (%n == 0) { %done => if (%done) { False } else { @even(%n - 1) } } }
    def @main(%n: int32) {
      let %count = fn(%left: int32, %total: int32) -> int32 { if (%left > 0) { %count(%left - 1, %total + 2) } else { %total } };
      (@even(%n), %count(%n, 0))
    }
  )",
                           {int32(20'001)}, kTight),
            "(false, 40002)");
}

TEST(TailCalls, NeedNoCheckOfSizesThatAreOpenOrNamed) {
  EXPECT_EQ(run_everywhere(R"(
    def @open(%n: int32, %x: Tensor[(?), float32]) -> Tensor[(?), float32] { if (%n > 0) { @open(%n - 1, %x + 1f) } else { %x } }
    def @ping(%n: int32, %x: Tensor[(k), float32]) -> Tensor[(k), float32] {
      if (%n > 0) { @pong(%n - 1, %x, fn(%v: float32) { %v + 1f }) } else { %x }
    }
    def @pong(%n: int32, %x: Tensor[(k), float32], %f: fn(float32) -> float32) -> Tensor[(k), float32] { @ping(%n, %x + %f(0f)) }
    def @main(%n: int32, %x: Tensor[(?), float32]) { (sum(@open(%n, %x)), sum(@ping(%n, %x))) }
  )",
                           {int32(100), floats({1, 2})}, kTight),
            "(203.0, 203.0)");
}

TEST(Recursion, BuildsPrintsAndFreesAListOfAMillion) {
  const std::string program = R"(
    def @main(%n: int32) -> List[()] { if (%n > 0) { Cons((), @main(%n - 1)) } else { Nil } })";
  const TypeTable types = compile(load_with_weights({program})).types;
  in_both_engines(program, {}, [&](auto& engine, auto main) {
    std::string text;
    write_readable_value(engine.call(main, {{int32(1'000'000)}}), types,
                         [&](std::string_view piece) { text += piece; });
    EXPECT_EQ(text.substr(0, 18), "Cons((), Cons((), ");
    EXPECT_EQ(std::ranges::count(text, 'C'), 1'000'000);
  });
}

TEST(Recursion, StopsAtTheLimit) {
  const std::string program =
      "def @down(%n: int32) -> int32 { if (%n == 0) { 0 } else { @down(%n - 1) + 1 } }\n"
      "def @main(%n: int32) { @down(%n) + 1 }";
  EXPECT_EQ(run_everywhere(program, {int32(998)}, {.max_call_depth = 1000}), "999");
  EXPECT_EQ(run_everywhere(program, {int32(-1)}, {.max_call_depth = 1000}),
            "test.relay:1:59: error: the call depth limit of 1000 is exceeded\n"
            "  if the recursion does end, raise it with --max-depth\n"
            "  in @down at test.relay:1:59 (999 times)\n"
            "  in @main at test.relay:2:24");
}

TEST(Sizes, DoNotDoubleWithEachSliceInAChain) {
  std::string program = "def @main(%x: Tensor[(?), float32]) {";
  for (int i = 0; i < 40; ++i) program += "let %x = strided_slice(%x, begin=[1], end=[-1], strides=[1]);";
  program += "sum(%x) }";
  const std::vector<float> ones(83, 1);
  EXPECT_EQ(run_everywhere(program, {NDArray::copy_of(DType::Float32, {{std::ssize(ones)}}, ones.data())}),
            "3.0");
}

TEST(RunTimeErrors, NameTheirLine) {
  const auto error_of = [](const std::string& expression) {
    return run_everywhere("def @main(%zero: int32, %a: Tensor[(?), float32], %b: Tensor[(?), float32]) {\n" +
                              expression + "\n}",
                          {int32(0), floats({1, 2}), floats({1, 2, 3})});
  };
  EXPECT_THAT(error_of("7 / %zero"), testing::ContainsRegex("^test.relay:2:.*by zero"));
  EXPECT_THAT(error_of("7 / 0"), testing::ContainsRegex("^test.relay:2:.*by zero"));
  EXPECT_THAT(error_of("%a + %b"), testing::ContainsRegex("^test.relay:2:.*broadcast.*2.*3"));
  EXPECT_THAT(error_of("take(%a, %zero + 2, mode=\"fast\")"),
              testing::ContainsRegex("^test.relay:2:.*(range|outside)"));
  EXPECT_THAT(error_of("match? (Some(%zero)) { None => 1 }"), StartsWith("test.relay:2:1: error: no clause"));
}

TEST(RunTimeErrors, WaitUntilTheirCodeRuns) {
  const std::string program = R"(
    def @three(%x: Tensor[(?), float32]) -> fn() -> Tensor[(3), float32] { fn() -> Tensor[(3), float32] { %x } }
    def @main(%c: int32, %x: Tensor[(2), float32]) {
      let %f = @three(%x);
      if (%c > 0) { sum(%f()) } else { 1f }
    })";
  EXPECT_EQ(run_everywhere(program, {int32(0), floats({1, 2})}), "1.0");
  EXPECT_THAT(run_everywhere(program, {int32(1), floats({1, 2})}), StartsWith("test.relay:2:"));
}

TEST(RunTimeErrors, ShowInlinedCallsAndLeaveTheEngineUsable) {
  const std::string program =
      "def @inner(%n: int32) { divide(12, %n) }\n"
      "def @outer(%n: int32) { @inner(%n) + 1 }\n"
      "def @main(%n: int32) { @outer(%n) + 1 }";
  in_both_engines(program, {}, [](auto& engine, auto main) {
    EXPECT_THAT([&] { engine.call(main, {{int32(0)}}); },
                ThrowsMessage<Error>(testing::EndsWith("\n  in @inner at test.relay:1:25\n  in @outer at "
                                                       "test.relay:2:25\n  in @main at test.relay:3:24")));
    EXPECT_EQ(number_in(engine.call(main, {{int32(4)}})), 5);
  });
}

TEST(Closures, CanBeCalledByTheHost) {
  const std::string program = R"(
    def @main(%base: int32) {
      let %power = fn(%n: int32) -> int32 { if (%n == 0) { 1 } else { %base * %power(%n - 1) } };
      %power
    })";
  in_both_engines(program, {}, [](auto& engine, auto main) {
    const ObjectRef power = engine.call(main, {{int32(3)}});
    EXPECT_EQ(number_in(engine.call_closure(power, {{int32(4)}})), 81);
    EXPECT_TRUE(power->unique()) << "it holds itself, and would never be freed";
    EXPECT_THROW(engine.call_closure(power, {}), Error);
    EXPECT_THROW(engine.call_closure(int32(1), {}), Error);
  });
}

TEST(Limits, EndARunThatWouldNot) {
  const std::string spin = "def @main(%n: int32) -> int32 { @main(%n + 1) }";
  const std::string spin_in_kernel = R"(
    kernel @spin(out y: Buffer[(1), int8]) { while (True) {} }
    def @main(%n: int32) { call_tir(@spin, ()) })";
  for (const std::string& program : {spin, spin_in_kernel}) {
    in_both_engines(program, {.timeout_seconds = 0.01}, [](auto& engine, auto main) {
      EXPECT_THAT([&] { engine.call(main, {{int32(0)}}); }, ThrowsMessage<Cancelled>(HasSubstr("timeout")));
    });
  }
  in_both_engines(spin, {}, [](auto& engine, auto main) {
    engine.cancel_for_good();
    EXPECT_THAT([&] { engine.call(main, {{int32(0)}}); }, ThrowsMessage<Cancelled>(HasSubstr("cancelled")));
  });
  in_both_engines("def @main(%n: int32) -> int32 { @main(%n) + 1 }", {.max_memory = 1 << 20},
                  [](auto& engine, auto main) {
                    EXPECT_THAT([&] { engine.call(main, {{int32(0)}}); },
                                ThrowsMessage<Error>(HasSubstr("memory")));
                  });
}

}  // namespace
}  // namespace relay::compiler
