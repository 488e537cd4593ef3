#include <atomic>
#include <csignal>
#include <thread>

#include "runtime/reference.h"
#include "tests/vm/test_program.h"

namespace relay::testing {
namespace {

TestProgram with_sum_to() {
  TestProgram program;
  define_sum_to(program);
  return program;
}

/// @loop and @tail never end; neither does the kernel that @kernel calls.
TestProgram endless() {
  TestProgram program = with_sum_to();
  program.add_kernels();
  program.define("tail", {}, kInt, 0, [](Assembler& code) { code.emit(TailCall, {{1}, {}}); });
  program.define("loop", {}, kInt, 0, [](Assembler& code) {
    const auto start = code.new_label();
    code.bind(start);
    code.emit(Loop, {{start}});
  });
  program.define("kernel", {}, kInt, 1, [](Assembler& code) {
    code.emit(CallKernel, {{kSpinKernel}, {}, {}});
    code.emit(Return, {{r(0)}});
  });
  return program;
}

/// @adder(k) gives a closure that adds k, and @apply(f, x) calls one.
TestProgram closures() {
  TestProgram program;
  FunctionInfo& body = program.define("adder.fn", {kInt}, kInt, 2, [](Assembler& code) {
    code.emit(AddI32, {{r(0)}, {r(0)}, {r(1)}});
    code.emit(Return, {{r(0)}});
  });
  body.captures = 1;
  body.exported = false;
  program.define("adder", {kInt}, kFunction, 1, [](Assembler& code) {
    code.emit(MakeClosure, {{r(0)}, {0}, {r(0)}});
    code.emit(Return, {{moved(0)}});
  });
  program.define("apply", {kFunction, kInt}, kInt, 2, [](Assembler& code) {
    code.emit(CallClosure, {{r(0)}, {r(1)}, {r(1)}});
    code.emit(TailCallClosure, {{moved(0)}, {r(1)}});
  });
  return program;
}

TEST(Calls, RecurseAMillionDeepAndGiveTheStackBack) {
  VirtualMachine vm(with_sum_to().load());
  EXPECT_EQ(as_int32(call(vm, "sum_to", {int32(1'000'000)})), static_cast<int32_t>(500'000'500'000));
  EXPECT_LT(vm.memory_in_use(), 100'000);
}

TEST(Calls, StopAtTheDepthLimitWithAShortStack) {
  VirtualMachine vm(with_sum_to().load(), {.run = {.max_call_depth = 1000}});
  EXPECT_EQ(error_of([&] { call(vm, "sum_to", {int32(1000)}); }),
            "sum.relay:4:10: error: the call depth limit of 1000 is exceeded\n"
            "  if the recursion does end, raise it with --max-depth\n"
            "  in @sum_to at sum.relay:4:10\n"
            "  in @sum_to at sum.relay:4:10 (999 times)");
  EXPECT_EQ(as_int32(call(vm, "sum_to", {int32(999)})), 499'500);
}

TEST(Calls, ShowBothEndsOfALongStackOfDifferentFunctions) {
  TestProgram program;
  for (const uint32_t callee : {1, 0}) {
    program.define(callee == 1 ? "even" : "odd", {}, kInt, 1, [&](Assembler& code) {
      code.emit(Call, {{callee}, {}, {r(0)}});
      code.emit(Return, {{r(0)}});
    });
  }
  VirtualMachine vm(program.load(), {.run = {.max_call_depth = 100}});
  const std::string message = error_of([&] { call(vm, "even"); });
  EXPECT_THAT(message, HasSubstr("  in @even\n  ... 84 more calls ...\n  in @odd\n"));
  EXPECT_EQ(std::count(message.begin(), message.end(), '\n'), 18);
}

TEST(TailCalls, SwapArgumentsWithoutGrowingTheStack) {
  TestProgram program;
  program.define("swap", {kInt, kVector, kVector}, kVector, 3, [](Assembler& code) {
    const auto done = code.new_label();
    code.emit(JumpEqualImm, {{r(0)}, {0}, {done}});
    code.emit(AddI32Imm, {{r(0)}, {r(0)}, {word(-1)}});
    code.emit(TailCall, {{0}, {r(0), moved(2), moved(1)}});
    code.bind(done);
    code.emit(Drop, {{r(2)}});
    code.emit(Return, {{moved(1)}});
  });
  VirtualMachine vm(program.load(), {.run = {.max_call_depth = 1}});
  const NDArray first = floats({1});
  EXPECT_THAT(as_floats(call(vm, "swap", {int32(100'001), first, floats({2})})), ElementsAre(2));
  EXPECT_TRUE(first->unique());
}

TEST(Closures, KeepTheirCapturesAndServeTheHostAndOtherMachines) {
  const Ref<Executable> executable = closures().load();
  ObjectRef add_five;
  {
    VirtualMachine maker(executable);
    add_five = call(maker, "adder", {int32(5)});
  }
  VirtualMachine vm(executable);
  const ObjectRef two[] = {int32(2)};
  EXPECT_EQ(as_int32(vm.call_closure(add_five, two)), 7);
  EXPECT_EQ(as_int32(call(vm, "apply", {add_five, int32(1)})), 11);
  EXPECT_TRUE(add_five->unique());
  EXPECT_THAT(error_of([&] { vm.call_closure(add_five, {}); }), HasSubstr("takes 1 input, but got 0"));
}

TEST(Closures, OfAnotherExecutableAreRefused) {
  VirtualMachine one(closures().load());
  VirtualMachine other(closures().load());
  const ObjectRef closure = call(one, "adder", {int32(5)});
  EXPECT_THAT(error_of([&] { call(other, "apply", {closure, int32(1)}); }), HasSubstr("another executable"));
  EXPECT_THAT(error_of([&] { other.call_closure(closure, {}); }),
              HasSubstr("only a closure that this executable"));
}

TEST(References, AreSharedWithTheHost) {
  TestProgram program;
  program.define("bump", {kCell}, kCell, 2, [](Assembler& code) {
    code.emit(RefRead, {{r(1)}, {r(0)}});
    code.emit(AddI32Imm, {{r(1)}, {r(1)}, {1}});
    code.emit(RefWrite, {{r(0)}, {r(1)}});
    code.emit(RefNew, {{r(0)}, {r(1)}});
    code.emit(Return, {{moved(0)}});
  });
  VirtualMachine vm(program.load());
  const auto cell = make_object<Reference>(int32(1));
  const ObjectRef copy = call(vm, "bump", {cell});
  call(vm, "bump", {cell});
  EXPECT_EQ(as_int32(cell->read()), 3);
  EXPECT_EQ(as_int32(copy.as<Reference>()->read()), 2);
}

TEST(RandomKeys, FollowSplitMix64FromTheSeedAcrossRuns) {
  TestProgram program;
  program.define("second_key", {}, kKey, 1, [](Assembler& code) {
    code.emit(RandomKey, {{r(0)}});
    code.emit(RandomKey, {{r(0)}});
    code.emit(Return, {{r(0)}});
  });
  VirtualMachine vm(program.load(), {.run = {.seed = 1234567}});
  const auto draw = [&] { return *NDArray(call(vm, "second_key")).data_as<uint64_t>(); };
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(draw(), 3203168211198807973U);
    vm.set_run_options({.timeout_seconds = 60, .seed = 1234567});
    EXPECT_EQ(draw(), 4593380528125082431U);
    vm.set_seed(1234567);
  }
}

TEST(Timeout, EndsLoopsTailCallsAndKernels) {
  VirtualMachine vm(endless().load(), {.threads = 2, .run = {.timeout_seconds = 0.01}});
  for (const char* function : {"loop", "tail", "kernel"}) {
    EXPECT_THAT(error_of([&] { call(vm, function); }), HasSubstr("the timeout of 0.01 s is exceeded"));
  }
  vm.set_run_options({.timeout_seconds = 1e30});
  EXPECT_EQ(as_int32(call(vm, "sum_to", {int32(3)})), 6);
}

TEST(Cancel, FromASignalHandlerEndsOnlyTheRunInProgress) {
  VirtualMachine vm(endless().load());
  static std::atomic<VirtualMachine*> target;
  target = &vm;
  const auto previous = std::signal(SIGUSR1, [](int) { target.load()->cancel(); });
  {
    const std::jthread sender([](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(1)))
        std::raise(SIGUSR1);
    });
    EXPECT_THROW(call(vm, "loop"), Cancelled);
  }
  std::signal(SIGUSR1, previous);
  vm.cancel();
  EXPECT_EQ(as_int32(call(vm, "sum_to", {int32(3)})), 6);
}

TEST(Cancel, ForGoodEndsLaterRunsToo) {
  VirtualMachine vm(endless().load());
  vm.cancel_for_good();
  EXPECT_THROW(call(vm, "sum_to", {int32(0)}), Cancelled);
  EXPECT_THROW(call(vm, "loop"), Cancelled);
}

TEST(MemoryLimit, CoversTheStackAndLeavesTheMachineUsable) {
  VirtualMachine vm(with_sum_to().load(), {.run = {.max_memory = 1 << 20}});
  EXPECT_THAT(error_of([&] { call(vm, "sum_to", {int32(1'000'000)}); }),
              HasSubstr("the memory limit of 1048576 bytes"));
  EXPECT_EQ(as_int32(call(vm, "sum_to", {int32(1000)})), 500'500);
}

}  // namespace
}  // namespace relay::testing
