#include <thread>

#include "runtime/ownership.h"
#include "tests/vm/test_program.h"

namespace relay::testing {
namespace {

TestProgram with_add_twice() {
  TestProgram program;
  program.add_kernels();
  define_add_twice(program);
  return program;
}

/// @grow(x, part, times) appends `part` to `x` along `axis`, whose length in `part` is 1.
TestProgram appending(TypeId type, uint32_t axis) {
  TestProgram program;
  program.define("grow", {type, type, kInt}, type, 3, [&](Assembler& code) {
    const auto start = code.new_label();
    const auto done = code.new_label();
    code.bind(start);
    code.emit(JumpEqualImm, {{r(2)}, {0}, {done}});
    code.emit(Append, {{r(0)}, {moved(0)}, {r(1)}, {axis}, {imm(1)}});
    code.emit(AddI32Imm, {{r(2)}, {r(2)}, {word(-1)}});
    code.emit(Loop, {{start}});
    code.bind(done);
    code.emit(Drop, {{r(1)}});
    code.emit(Return, {{moved(0)}});
  });
  return program;
}

TEST(Kernels, GiveResultsThatOutliveTheMachineAndTheArena) {
  std::vector<ObjectRef> results;
  {
    VirtualMachine vm(with_add_twice().load());
    for (float i = 0; i < 10; ++i)
      results.push_back(call(vm, "add_twice", {floats({i, 1}), floats({10, 20})}));
  }
  for (int i = 0; i < 10; ++i) EXPECT_THAT(as_floats(results[i]), ElementsAre(i + 20, 41));
}

TEST(Kernels, TakeEmptyTensors) {
  VirtualMachine vm(with_add_twice().load());
  EXPECT_THAT(NDArray(call(vm, "add_twice", {floats({}), floats({})})).shape(), ElementsAre(0));
}

TEST(Kernels, ReportTheirOwnChecks) {
  TestProgram program = with_add_twice();
  program.define("refuse", {kVector}, kVector, 1, [](Assembler& code) {
    code.emit(CallKernel, {{kRefuseKernel}, {}, {}});
    code.emit(Return, {{moved(0)}});
  });
  VirtualMachine vm(program.load());
  const NDArray input = floats({1});
  EXPECT_EQ(error_of([&] { call(vm, "refuse", {input}); }), "the second check\n  in @refuse");
  EXPECT_TRUE(input->unique());
}

TEST(Kernels, HaveTheirScratchMemoryLimited) {
  TestProgram program = with_add_twice();
  program.define("scratch", {kInt}, kInt, 1, [](Assembler& code) {
    code.emit(CallKernel, {{kScratchKernel}, {}, {r(0)}});
    code.emit(Return, {{r(0)}});
  });
  VirtualMachine vm(program.load(), {.run = {.max_memory = 1 << 20}});
  EXPECT_THAT(error_of([&] { call(vm, "scratch", {int32(2 << 20)}); }), HasSubstr("the memory limit"));
  EXPECT_EQ(as_int32(call(vm, "scratch", {int32(1000)})), 1000);
}

TEST(Memory, FollowsTheLargestCallAsSizesChange) {
  VirtualMachine vm(with_add_twice().load());
  constexpr int64_t kLargest = 400 * 256;
  for (int64_t size = 256; size <= kLargest; size += 256) {
    const NDArray input = NDArray::zeros(DType::Float32, {size});
    call(vm, "add_twice", {input, input});
  }
  EXPECT_LT(vm.peak_memory(), 3 * kLargest * sizeof(float));
}

TEST(Threads, ShareOneExecutableWithAShapeEach) {
  const Ref<Executable> executable = with_add_twice().load();
  std::vector<std::jthread> threads;
  for (int id = 1; id <= 8; ++id) {
    threads.emplace_back([&, id] {
      VirtualMachine vm(executable, {.threads = 1});
      const NDArray input = floats(std::vector<float>(id, id));
      for (int run = 0; run < 200; ++run)
        ASSERT_EQ(as_floats(call(vm, "add_twice", {input, input})), std::vector<float>(id, 3 * id));
    });
  }
}

TEST(Constants, AreCopiedWhenReturned) {
  TestProgram program;
  const uint32_t weights = program.constant(floats({1, 2}));
  program.define("pair", {}, kPair, 1, [&](Assembler& code) {
    code.emit(Reshape, {{r(0)}, {weights}, {imm(2)}});
    code.emit(Construct, {{r(0)}, {kTupleTag}, {weights, moved(0)}});
    code.emit(Return, {{moved(0)}});
  });
  VirtualMachine vm(program.load());
  for (int run = 0; run < 2; ++run) {
    const ObjectRef pair = call(vm, "pair");
    for (const ObjectRef& field : pair.as<ADT>()->fields()) {
      EXPECT_THAT(as_floats(field), ElementsAre(1, 2));
      *NDArray(field).data_as<float>() = 9;
    }
  }
}

TEST(Constants, AreCopiedWhenTheHostReadsThemFromAReference) {
  TestProgram program;
  program.types[kCell].parts = {kVector};
  const uint32_t weights = program.constant(floats({1, 2}));
  program.define("fill", {kCell}, kInt, 2, [&](Assembler& code) {
    code.emit(RefWrite, {{r(0)}, {weights}});
    code.emit(Return, {{r(1)}});
  });
  VirtualMachine vm(program.load());
  const auto cell = make_object<Reference>(floats({}));
  call(vm, "fill", {cell});
  EXPECT_THAT(as_floats(share_with_host(*cell)), ElementsAre(1, 2));
  EXPECT_NE(NDArray(cell->read()).data(), vm.executable()->program().constants[0].data());
}

TEST(Append, GrowsAnInnerAxis) {
  VirtualMachine vm(appending(kMatrix, 1).load());
  const NDArray result(call(vm, "grow", {floats({2, 2}, {1, 2, 3, 4}), floats({2, 1}, {8, 9}), int32(4)}));
  EXPECT_THAT(result.shape(), ElementsAre(2, 6));
  EXPECT_THAT(as_floats(result), ElementsAre(1, 2, 8, 8, 8, 8, 3, 4, 9, 9, 9, 9));
}

TEST(Append, LeavesATensorThatOthersHold) {
  VirtualMachine vm(appending(kVector, 0).load());
  const ObjectRef stem = call(vm, "grow", {floats({}), floats({1}), int32(4)});
  const ObjectRef left = call(vm, "grow", {stem, floats({2}), int32(1)});
  const ObjectRef right = call(vm, "grow", {stem, floats({3}), int32(1)});
  EXPECT_THAT(as_floats(left), ElementsAre(1, 1, 1, 1, 2));
  EXPECT_THAT(as_floats(right), ElementsAre(1, 1, 1, 1, 3));
}

TEST(Append, NeedsNoSecondCopyOfATensorWithOneOwner) {
  VirtualMachine vm(appending(kMatrix, 1).load());
  const NDArray wide = NDArray::zeros(DType::Float32, {2, 1 << 18});
  call(vm, "grow", {wide, floats({2, 1}, {8, 9}), int32(5)});
  EXPECT_LT(vm.peak_memory(), 2 * wide.bytes());
}

TEST(Checks, ShowTheSizesInTheirMessages) {
  TestProgram program;
  const uint32_t message = program.string("{{length} {} is not {}");
  program.define("three", {kVector}, kVector, 2, [&](Assembler& code) {
    code.emit(AxisLength, {{r(1)}, {r(0)}, {0}});
    code.emit(CheckEqual, {{r(1)}, {imm(3)}, {message}, {r(1), imm(3)}});
    code.emit(CheckShape, {{r(0)}, {imm(4)}});
    code.emit(Return, {{moved(0)}});
  });
  VirtualMachine vm(program.load());
  EXPECT_EQ(error_of([&] { call(vm, "three", {floats({1})}); }), "{length} 1 is not 3\n  in @three");
  EXPECT_EQ(error_of([&] { call(vm, "three", {floats({1, 2, 3})}); }),
            "a tensor has shape (3,) where its type says (4,)\n  in @three");
}

TEST(Sizes, ThatOverflowAreRefusedAndDoNotWrap) {
  TestProgram program;
  program.define("huge", {kInt}, kVector, 1, [&](Assembler& code) {
    for (int i = 0; i < 2; ++i) code.emit(SizeMultiply, {{r(0)}, {r(0)}, {r(0)}});
    code.emit(Allocate, {{r(0)}, {word(DType::Float32)}, {r(0)}});
    code.emit(Return, {{moved(0)}});
  });
  VirtualMachine vm(program.load());
  EXPECT_THAT(error_of([&] { call(vm, "huge", {int32(1 << 16)}); }), HasSubstr("is too large"));
}

TEST(Profile, CountsCallsAndWorkAndAccountsForAllTime) {
  VirtualMachine vm(with_add_twice().load());
  const NDArray input = NDArray::zeros(DType::Float32, {1000});
  vm.start_profiling(true);
  for (int run = 0; run < 3; ++run) call(vm, "add_twice", {input, input});
  const Profile profile = vm.stop_profiling();
  const KernelProfile& add = profile.kernels[kAddKernel];
  EXPECT_EQ(profile.runs, 3);
  EXPECT_EQ(profile.instructions, 27);
  EXPECT_EQ(add.calls, 6);
  EXPECT_EQ(add.flops, 6000);
  EXPECT_EQ(add.bytes, 72000);
  EXPECT_EQ(profile.trace.size(), 6);
  EXPECT_GE(profile.peak_bytes, 8000);
  EXPECT_EQ(add.nanoseconds + profile.allocation_nanoseconds + profile.vm_nanoseconds,
            profile.total_nanoseconds);
}

}  // namespace
}  // namespace relay::testing
