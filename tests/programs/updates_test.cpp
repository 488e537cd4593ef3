// Updates in place, growing tensors and indexed lists: what they cost, and that no program can tell.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>

#include "compiler/driver/compile.h"
#include "compiler/driver/load.h"
#include "runtime/adt.h"
#include "runtime/ownership.h"
#include "tests/programs/run_everywhere.h"

namespace relay::compiler {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kPut = R"(
  def @put(%x: Tensor[(?), int32], %i: int32, %v: int32) -> Tensor[(?), int32] {
    scatter_nd(%x, reshape(%i, newshape=[1, 1]), reshape(%v, newshape=[1]))
  }
  def @zeros(%n: int32) -> Tensor[(?), int32] { arange(0, %n, 1, dtype="int32") * 0 }
)";

VirtualMachine machine_for(const std::string& text, const RunOptions& options = {}) {
  return VirtualMachine(Executable::from_program(compile(load_relay_text(text, "test.relay"))),
                        {.threads = 1, .run = options});
}

NDArray int32s(const std::vector<int32_t>& values) {
  return NDArray::copy_of(DType::Int32, {{std::ssize(values)}}, values.data());
}

std::vector<int32_t> numbers_in(const ObjectRef& value) {
  const NDArray tensor(value);
  return {tensor.data_as<int32_t>(), tensor.data_as<int32_t>() + tensor.size()};
}

/// The instructions that `run` executes, plus the bytes that they and the kernels move.
double work_of(VirtualMachine& vm, const std::function<void()>& run) {
  vm.start_profiling(false);
  run();
  const Profile profile = vm.stop_profiling();
  auto work = static_cast<double>(profile.instructions + profile.copied_bytes);
  for (const KernelProfile& kernel : profile.kernels) work += kernel.bytes;
  return work;
}

/// @main(n) must give the sum of the numbers below n.
void expect_linear_work(const std::string& text) {
  VirtualMachine vm = machine_for(kPut + text);
  const auto work_for = [&](int32_t n) {
    return work_of(
        vm, [&] { EXPECT_THAT(numbers_in(vm.call("main", {{int32(n)}})), ElementsAre(n * (n - 1) / 2)); });
  };
  EXPECT_LE(work_for(3000), 12 * work_for(300));
}

/// A loop that gives %x the value of `update` on each turn %i.
std::string loop_of(const std::string& start, const std::string& update) {
  return fmt::format(R"(
    def @fill(%x: Tensor[(?), int32], %i: int32, %n: int32) -> Tensor[(?), int32] {{
      let %one = fn(%v: int32) {{ reshape(%v, newshape=[1]) }};
      if (%i < %n) {{ @fill({}, %i + 1, %n) }} else {{ %x }}
    }}
    def @main(%n: int32) {{ sum(@fill({}, 0, %n)) }})",
                     update, start);
}

TEST(FillingLoops, UpdateInPlace) {
  for (const char* update :
       {"@put(%x, %i, %i)", "scatter_elements(%x, %one(%i), %one(%i), reduction=\"add\")",
        "strided_set(%x, %i, %one(%i), %one(%i + 1), %one(1))",
        "reshape(@put(reshape(reshape(%x, newshape=[-1, 2]), newshape=[-1]), %i, %i), newshape=[-1])"}) {
    SCOPED_TRACE(update);
    expect_linear_work(loop_of("@zeros(%n)", update));
  }
}

TEST(FillingLoops, AppendInPlace) { expect_linear_work(loop_of("@zeros(0)", "concatenate((%x, %one(%i)))")); }

TEST(FillingLoops, ReadTheOldTensorBeforeTheyUpdateIt) {
  expect_linear_work(R"(
    def @fill(%x: Tensor[(?), int32], %i: int32, %n: int32, %total: int32) -> int32 {
      if (%i < %n) {
        let %y = @put(%x, %i, %i);
        @fill(%y, %i + 1, %n, %total + take(%x, %i) + take(%y, %i))
      } else { %total }
    }
    def @main(%n: int32) { @fill(@zeros(%n), 0, %n, 0) })");
}

TEST(FillingLoops, UpdateAFieldOfTheirState) {
  expect_linear_work(R"(
    def @main(%n: int32) {
      let %step = fn(%state: (Tensor[(?), int32], int32)) { (@put(%state.0, %state.1, %state.1), %state.1 + 1) };
      sum(@iterate(%step, %n)((@zeros(%n), 0)).0)
    })");
}

TEST(FillingLoops, ChangeATensorInAReference) {
  for (const auto& [start, update] : {std::pair("%n", "@put(ref_read(%r), %i, %i)"),
                                      {"0", "concatenate((ref_read(%r), reshape(%i, newshape=[1])))"}}) {
    SCOPED_TRACE(update);
    expect_linear_work(fmt::format(R"(
      def @main(%n: int32) {{
        let %r = ref(@zeros({}));
        @iterate(fn(%i: int32) {{ ref_write(%r, {}); %i + 1 }}, %n)(0);
        sum(ref_read(%r))
      }})",
                                   start, update));
  }
}

TEST(FillingLoops, CallAKernelThatUpdatesItsBuffer) {
  expect_linear_work("kernel @add_at(inout x: Buffer[(n), int32], i: int64) { x[i] += int32(i); }" +
                     loop_of("@zeros(%n)", "call_tir(@add_at, (%x,), i=%i)"));
}

TEST(FillingLoops, WriteAndReadATensorArray) {
  expect_linear_work(R"(
    def @main(%n: int32) {
      let %write = fn(%s: (List[tensor_int32_t], int32)) {
        (@tensor_array_write_int32(%s.0, %s.1, tensor0_int32(%s.1)), %s.1 + 1)
      };
      let %array = @rev(@iterate(%write, %n)((@tensor_array_int32(%n), 0)).0);
      let %read = fn(%s: (int32, int32)) {
        match? (@tensor_array_read_int32(%array, %s.1)) { tensor0_int32(%v) => (%s.0 + %v, %s.1 + 1) }
      };
      @iterate(%read, %n)((0, 0)).0
    })");
}

constexpr const char* kLog = R"(
  def @main(%n: int32) {
    let %state = ref((@zeros(%n), 0));
    let %add = fn(%v: int32) {
      let %old = ref_read(%state);
      let %longer = concatenate((%old.0, reshape(%v, newshape=[1])));
      if (%v < 0) { fail("negative") } else { ref_write(%state, (%longer, %old.1 + 1)) }
    };
    (%add, fn() { ref_read(%state).0 })
  })";

TEST(GrowingState, IsNotCopiedFromCallToCall) {
  VirtualMachine vm = machine_for(std::string(kPut) + kLog);
  const auto work_for = [&](int32_t calls) {
    const Ref<ADT> log = downcast<ADT>(vm.call("main", {{int32(0)}}));
    return work_of(vm, [&] {
      for (int32_t i = 0; i < calls; ++i) vm.call_closure(log->field(0), {{int32(i)}});
    });
  };
  EXPECT_LE(work_for(3000), 12 * work_for(300));
}

TEST(GrowingState, IsAsItWasAfterAStepThatFails) {
  VirtualMachine vm = machine_for(std::string(kPut) + kLog);
  const Ref<ADT> log = downcast<ADT>(vm.call("main", {{int32(4)}}));
  vm.call_closure(log->field(0), {{int32(1)}});
  EXPECT_THROW(vm.call_closure(log->field(0), {{int32(-2)}}), Error);
  EXPECT_THAT(numbers_in(vm.call_closure(log->field(1), {})), ElementsAre(0, 0, 0, 0, 1));
  vm.call_closure(log->field(0), {{int32(3)}});
  EXPECT_THAT(numbers_in(vm.call_closure(log->field(1), {})), ElementsAre(0, 0, 0, 0, 1, 3));
}

TEST(GrowingState, KeepsTheHostsWritesFromOtherLengthsOfIt) {
  VirtualMachine vm = machine_for(std::string(kPut) + R"(
    def @grow(%r: ref(Tensor[(?), int32])) { ref_write(%r, concatenate((ref_read(%r), ones(shape=[1], dtype="int32")))) }
    def @snapshot(%r: ref(Tensor[(?), int32])) { let %x = ref_read(%r); fn() { %x } }
    def @main(%n: int32) { ref(@zeros(%n)) })");
  const Ref<Reference> cell = downcast<Reference>(vm.call("main", {{int32(4)}}));
  vm.call("grow", {{cell}});
  const NDArray earlier(share_with_host(*cell));
  vm.call("grow", {{cell}});
  earlier.data_as<int32_t>()[0] = 7;
  const ObjectRef snapshot = vm.call("snapshot", {{cell}});
  vm.call("grow", {{cell}});
  NDArray(share_with_host(*cell)).data_as<int32_t>()[1] = 8;
  EXPECT_THAT(numbers_in(vm.call_closure(snapshot, {})), ElementsAre(0, 0, 0, 0, 1, 1));
  EXPECT_THAT(numbers_in(cell->read()), ElementsAre(0, 8, 0, 0, 1, 1, 1));
}

constexpr const char* kScatterInReference = R"(
  def @set(%r: ref(Tensor[(?), int32]), %at: Tensor[(k), int32]) { ref_write(%r, scatter_elements(ref_read(%r), %at, %at)) }
  def @count(%r: ref(Tensor[(?), int32]), %at: Tensor[(k), int32]) -> () {
    ref_write(%r, scatter_elements(ref_read(%r), %at, ones_like(%at), reduction="add"));
    @count(%r, %at)
  }
  kernel @then_fails(inout x: Buffer[(n), int32]) { x[0] = 9; assert(x[1] == 9, "halfway"); }
  def @spoil(%r: ref(Tensor[(?), int32])) { ref_write(%r, call_tir(@then_fails, (ref_read(%r),))) }
  def @main(%n: int32) { ref(@zeros(%n)) })";

TEST(UpdatesOfAReference, ChangeNothingIfTheyFail) {
  VirtualMachine vm = machine_for(std::string(kPut) + kScatterInReference);
  const Ref<Reference> cell = downcast<Reference>(vm.call("main", {{int32(4)}}));
  const void* const memory = NDArray(cell->read()).data();
  vm.call("set", {{cell, int32s({1})}});
  EXPECT_THROW(vm.call("set", {{cell, int32s({2, 3, 4})}}), Error);
  EXPECT_THROW(vm.call("spoil", {{cell}}), Error);
  EXPECT_THAT(numbers_in(cell->read()), ElementsAre(0, 1, 0, 0));
  EXPECT_EQ(NDArray(cell->read()).data(), memory);
}

TEST(UpdatesOfAReference, LeaveWhatTheHostHasRead) {
  VirtualMachine vm = machine_for(std::string(kPut) + kScatterInReference);
  const Ref<Reference> cell = downcast<Reference>(vm.call("main", {{int32(3)}}));
  const ObjectRef before = share_with_host(*cell);
  vm.call("set", {{cell, int32s({2})}});
  EXPECT_THAT(numbers_in(before), ElementsAre(0, 0, 0));
  EXPECT_THAT(numbers_in(cell->read()), ElementsAre(0, 0, 2));
}

TEST(UpdatesOfAReference, AreWholeWhenTheRunIsCancelled) {
  constexpr int32_t kLength = 1 << 18;
  VirtualMachine vm = machine_for(std::string(kPut) + kScatterInReference);
  const Ref<Reference> cell = downcast<Reference>(vm.call("main", {{int32(kLength)}}));
  std::vector<int32_t> everywhere(kLength);
  std::iota(everywhere.begin(), everywhere.end(), 0);
  vm.set_run_options({.timeout_seconds = 0.02});
  for (int run = 0; run < 5; ++run) {
    EXPECT_THROW(vm.call("count", {{cell, int32s(everywhere)}}), Cancelled);
    const std::vector<int32_t> counts = numbers_in(cell->read());
    EXPECT_EQ(std::ranges::count(counts, counts[0]), kLength);
  }
}

TEST(Updates, LeaveInputsAndConstants) {
  VirtualMachine vm = machine_for(std::string(kPut) + R"(
    def @main(%t: (Tensor[(3), int32],), %i: int32) {
      @put(%t.0, %i, 7) + @put(cumsum(ones(shape=[3], dtype="int32")), %i, 70)
    })");
  const ObjectRef input = ADT::tuple({int32s({10, 20, 30})});
  EXPECT_THAT(numbers_in(vm.call("main", {{input, int32(0)}})), ElementsAre(77, 22, 33));
  EXPECT_THAT(numbers_in(vm.call("main", {{input, int32(2)}})), ElementsAre(11, 22, 77));
}

TEST(Updates, LeaveWhatElseHoldsTheTensor) {
  for (const auto& [holder, old] :
       {std::pair("%x", "%held"),
        {"Some(%x)", "match? (%held) { Some(%y) => %y }"},
        {"fn() { %x }", "%held()"},
        {"ref(%x)", "ref_read(%held)"},
        {"Some(reshape(%x, newshape=[1, -1]))", "match? (%held) { Some(%y) => %y }"}}) {
    for (const char* update :
         {"@put(%x, 1, 5)",
          "(let %r = ref(%x); ref_write(%r, scatter_nd(ref_read(%r), "
          "ones(shape=[1, 1], dtype=\"int32\"), full(5, shape=[1], dtype=\"int32\"))); ref_read(%r))"}) {
      EXPECT_EQ(
          run_everywhere(kPut + fmt::format("def @main(%n: int32) {{ let %x = @zeros(%n); let %held = {}; "
                                            "let %new = {}; (sum(%new), sum({})) }}",
                                            holder, update, old),
                         {int32(3)}),
          "(5, 0)")
          << holder;
    }
  }
}

TEST(Updates, MayTakeTheTensorAsAnotherOperandToo) {
  EXPECT_EQ(run_everywhere(R"(
    kernel @reverse(inout x: Buffer[(n), int32], y: Buffer[(n), int32], inout z: Buffer[(n), int32], out w: Buffer[(), int32]) {
      for i in range(n) { x[i] = y[n - 1 - i]; z[i] += 10; w[] += x[i]; }
    }
    def @main(%n: int32) {
      let %x = arange(1, %n + 1, 1, dtype="int32");
      (scatter_elements(%x, %n - %x, %x), call_tir(@reverse, (%x, %x, %x)))
    })",
                           {int32(3)}),
            "(Tensor[(3,), int32] [3, 2, 1], (Tensor[(3,), int32] [3, 2, 1], Tensor[(3,), int32] [11, 12, "
            "13], 6))");
}

TEST(Updates, ApplyToScalarsAndSingleElements) {
  EXPECT_EQ(run_everywhere(R"(
    kernel @bump(inout a: Buffer[(), int32], inout b: Buffer[(1), int32]) { a[] += 1; b[0] += 2; }
    def @main(%n: int32) { (call_tir(@bump, (%n, reshape(%n, newshape=[1]))), %n) })",
                           {int32(3)}),
            "((4, Tensor[(1,), int32] [5]), 3)");
}

TEST(Updates, RefuseASliceThatLeavesTheTensor) {
  for (const char* place : {"begin=[2], step=[1]", "begin=[0], step=[-1]", "begin=[-1], step=[1]",
                            "begin=[0], step=[0]", "begin=[1], step=[1152921504606846976]"}) {
    EXPECT_THAT(run_everywhere(fmt::format("def @main(%x: Tensor[(3), float32], %y: Tensor[(?), float32]) {{ "
                                           "prim.set_slice(%x, %y, {}) }}",
                                           place),
                               {floats({1, 2, 3}), floats({8, 9})}),
                testing::AllOf(HasSubstr("a slice is out of range"), testing::Not(HasSubstr("MISMATCH"))));
  }
}

constexpr const char* kUpTo = R"(
  def @up_to(%n: int32) { @unfoldr(fn(%i: int32) { if (%i < %n) { Some((%i + 1, %i)) } else { None } }, 0) }
)";

TEST(IndexedLists, AreListsLikeAnyOther) {
  EXPECT_EQ(run_everywhere(std::string(kUpTo) + R"(
    def @main(%n: int32) {
      let %plain = @up_to(%n);
      let %a = @update(%plain, 20, 1000);
      let %b = @update(Cons(-5, @tl(@tl(%a))), 90, 2000);
      let %cell = ref(%b);
      (@sum(%plain), @sum(%a), @sum(ref_read(%cell)), @length(%b), @nth(%a, 99), @nth(%b, 19), @nth(%plain, 20), @hd(%b))
    })",
                           {int32(100)}),
            "(4950, 5930, 7833, 99, 99, 1000, 20, -5)");
}

TEST(IndexedLists, ReachTheHostAsPlainOnes) {
  std::string expected = "Nil";
  for (int i = 19; i > 0; --i) expected = fmt::format("Cons({}, {})", i == 17 ? -1 : i, expected);
  EXPECT_EQ(run_everywhere(std::string(kUpTo) + "def @main(%n: int32) { @tl(@update(@up_to(%n), 17, -1)) }",
                           {int32(20)}),
            expected);
}

TEST(IndexedLists, AreLeftPlainInAReferenceByARunThatFails) {
  VirtualMachine vm = machine_for(std::string(kUpTo) + R"(
    def @set(%r: ref(List[int32])) -> () { ref_write(%r, @update(ref_read(%r), 30, -1)); fail("stop") }
    def @main(%n: int32) { ref(@up_to(%n)) })");
  const Ref<Reference> cell = downcast<Reference>(vm.call("main", {{int32(40)}}));
  EXPECT_THROW(vm.call("set", {{cell}}), Error);
  Ref<ADT> list = downcast<ADT>(cell->read());
  for (int32_t i = 0; i < 40; ++i, list = downcast<ADT>(list->field(1)))
    ASSERT_THAT(numbers_in(list->field(0)), ElementsAre(i == 30 ? -1 : i));
  EXPECT_EQ(list->size(), 0);
}

TEST(IndexedLists, RefuseAnIndexOutsideThem) {
  for (const char* access :
       {"@nth(%list, %i)", "@hd(@update(%list, %i, 0))", "@nth(@update(%list, 30, 0), %i)"}) {
    for (const int32_t index : {-1, 40, INT32_MAX}) {
      EXPECT_THAT(
          run_everywhere(kUpTo + fmt::format("def @main(%i: int32) {{ let %list = @up_to(40); {} }}", access),
                         {int32(index)}),
          testing::AllOf(HasSubstr("the index is outside the list"), testing::Not(HasSubstr("MISMATCH"))));
    }
  }
}

TEST(IndexedLists, LeaveAProgramsOwnNthAlone) {
  EXPECT_EQ(run_everywhere(std::string(kUpTo) + R"(
    def @nth(%list: List[int32], %index: int32) -> int32 {
      match (%list) { Cons(%head, %tail) => if (%index == 1) { %head } else { @nth(%tail, %index - 1) }, Nil => -1 }
    }
    def @main(%n: int32) { @nth(@up_to(%n), 30) })",
                           {int32(40)}),
            "29");
}

}  // namespace
}  // namespace relay::compiler
