// Each test shows a program beside its exact disassembly.

#include <gtest/gtest.h>

#include "compiler/bytecode/emit.h"
#include "tests/bytecode/lowered.h"
#include "vm/disassembler.h"
#include "vm/verifier.h"

namespace relay::compiler {
namespace {

std::string listing(const std::string& text) {
  const Program program = emit_bytecode(lowered(text)).program;
  verify(program);
  return "\n" + disassemble(program);
}

TEST(Calls, CompareAndBranchInOneInstruction) {
  EXPECT_EQ(listing(R"(
    def @fib(%n: int32) -> int32 {
      if (%n < 2) { %n } else { @fib(%n - 1) + @fib(%n - 2) }
    }
  )"),
            R"(
export def @fib(%n: int32) -> int32  // 2 registers
  jump_ge r0, 2, L0
  return r0
L0:
  r1 = add.i32 r0, -1
  r1 = call @fib, (r1)
  r0 = add.i32 r0, -2
  r0 = call @fib, (r0)
  r0 = add.i32 r1, r0
  return r0
)");
}

TEST(TailCalls, OfTheFunctionItselfBecomeALoop) {
  EXPECT_EQ(listing(R"(
    def @gcd(%a: int32, %b: int32) -> int32 {
      if (%b == 0) { %a } else { @gcd(%b, %a - %b) }
    }
  )"),
            R"(
export def @gcd(%a: int32, %b: int32) -> int32  // 3 registers
L0:
  jump_ne r1, 0, L1
  return r0
L1:
  r0 = subtract.i32 r0, r1
  r2 = move r0
  r0 = move r1
  r1 = move r2
  loop L0
)");
}

TEST(TailCalls, SwapObjectsThroughAScratchRegister) {
  EXPECT_EQ(listing(R"(
    def @swap(%n: int32, %a: Tensor[(2), float32], %b: Tensor[(2), float32]) -> Tensor[(2), float32] {
      if (0 < %n) { @swap(%n - 1, %b, %a) } else { %a }
    }
  )"),
            R"(
export def @swap(%n: int32, %a: Tensor[(2), float32], %b: Tensor[(2), float32]) -> Tensor[(2), float32]  // 4 registers
L0:
  jump_lt r0, 1, L1
  r0 = add.i32 r0, -1
  r3 = move ^r1
  r1 = move ^r2
  r2 = move ^r3
  loop L0
L1:
  drop r2
  return ^r1
)");
}

TEST(Branches, WriteTheirResultWithoutClobberingLiveValues) {
  EXPECT_EQ(listing(R"(
    def @main(%c: bool, %p: Tensor[(3), float32], %q: Tensor[(3), float32]) {
      let %r = if (%c) { %p } else { %q };
      let %s = if (%c) { %q } else { %p };
      (%r, %s)
    }
  )"),
            R"(
export def @main(%c: bool, %p: Tensor[(3), float32], %q: Tensor[(3), float32]) -> (Tensor[(3), float32], Tensor[(3), float32])  // 5 registers
  jump_unless r0, L0
  r3 = move r1
  jump L1
L0:
  r3 = move r2
L1:
  jump_unless r0, L2
  drop r1
  r4 = move ^r2
  jump L3
L2:
  drop r2
  r4 = move ^r1
L3:
  r0 = construct tuple, (^r3, ^r4)
  return ^r0
)");
}

TEST(Tuples, ThatDoNotEscapeAreNeverMade) {
  EXPECT_EQ(listing(R"(
    def @main(%a: int32, %b: int32) {
      match ((%a, (%b, 3))) { (%x, (%y, %z)) => %x * %z + %y }
    }
  )"),
            R"(
export def @main(%a: int32, %b: int32) -> int32  // 2 registers
  r0 = multiply.i32 r0, 3
  r0 = add.i32 r0, r1
  return r0
)");
}

TEST(Closures, ThatAreOnlyCalledAreNeverMade) {
  EXPECT_EQ(listing(R"(
    def @main(%n: int32, %step: int32) {
      let %count = fn(%i: int32) -> int32 { if (%i < %n) { %count(%i + %step) } else { %i } };
      %count(0)
    }
  )"),
            R"(
export def @main(%n: int32, %step: int32) -> int32  // 2 registers
  tail_call @main.count.0, (int32(0), r0, r1)

def @main.count.0(%i: int32) -> int32  // 3 registers, 2 captured
L0:
  jump_ge r0, r1, L1
  r0 = add.i32 r0, r2
  loop L0
L1:
  return r0
)");
}

TEST(Closures, ThatEscapeCaptureVariablesButNotConstants) {
  EXPECT_EQ(listing(R"(
    def @adder(%k: int32) {
      let %two = 2;
      fn(%v: int32) { %v * %two + %k }
    }
    def @apply(%f: fn(int32) -> int32, %x: int32) { %f(%f(%x)) }
  )"),
            R"(
export def @adder(%k: int32) -> fn(int32) -> int32  // 1 register
  r0 = closure @adder.fn0, (r0)
  return ^r0

export def @apply(%f: fn(int32) -> int32, %x: int32) -> int32  // 2 registers
  r1 = call_closure r0, (r1)
  tail_call_closure ^r0, (r1)

def @adder.fn0(%v: int32) -> int32  // 2 registers, 1 captured
  r0 = multiply.i32 r0, 2
  r0 = add.i32 r0, r1
  return r0
)");
}

TEST(Matches, OfOneConstructorAreOneSwitch) {
  EXPECT_EQ(listing(R"(
    type Shape { Dot, Line(int32), Box(int32, int32) }
    def @area(%s: Shape) { match (%s) { Box(%w, %h) => %w * %h, _ => 0 } }
  )"),
            R"(
type Shape { Dot, Line(int32), Box(int32, int32) }

export def @area(%s: Shape) -> int32  // 2 registers
  switch r0, Dot, (L1, L1, L0)
L0:
  r0, r1 = unpack ^r0
  r0 = multiply.i32 r0, r1
  return r0
L1:
  drop r0
  return int32(0)
)");
}

TEST(Memory, OfFixedSizeIsSharedInTheArena) {
  EXPECT_EQ(listing(R"(
    def @main(%x: Tensor[(4, 8), float32]) { exp(tanh(reshape(sqrt(abs(%x)), newshape=[32]))) }
  )"),
            R"(
kernel k0: abs (abs)
kernel k1: sqrt (sqrt)
kernel k2: tanh (tanh)
kernel k3: exp (exp)

export def @main(%x: Tensor[(4, 8), float32]) -> Tensor[(32), float32]  // 1 register
  arena 256
  kernel k0:abs, (r0, [0])
  drop r0
  kernel k1:sqrt, ([0], [128])
  kernel k2:tanh, ([128], [0])
  r0 = allocate.float32 (32)
  kernel k3:exp, ([0], r0)
  return ^r0
)");
}

TEST(Memory, OfOpenSizeIsReservedOnce) {
  EXPECT_EQ(listing(R"(
    def @main(%x: Tensor[(n, 8), float32]) { exp(tanh(sqrt(abs(%x)))) }
  )"),
            R"(
kernel k0: abs (abs)
kernel k1: sqrt (sqrt)
kernel k2: tanh (tanh)
kernel k3: exp (exp)

export def @main(%x: Tensor[(n, 8), float32]) -> Tensor[(n, 8), float32]  // 4 registers
  r1 = axis_length r0, 0
  arena 0
  r2 = size_multiply r1, 32
  r2, r3 = arena_extend (r2, r2)
  kernel k0:abs, (r0, [r2]), (r1)
  drop r0
  kernel k1:sqrt, ([r2], [r3]), (r1)
  kernel k2:tanh, ([r3], [r2]), (r1)
  r0 = allocate.float32 (r1, 8)
  kernel k3:exp, ([r2], r0), (r1)
  return ^r0
)");
}

TEST(Memory, ThatCrossesACallIsCounted) {
  EXPECT_EQ(listing(R"(
    def @main(%x: Tensor[(8), float32], %f: fn() -> float32) {
      let %y = exp(%x);
      %y * %f()
    }
  )"),
            R"(
kernel k0: exp (exp)
kernel k1: multiply (multiply)

export def @main(%x: Tensor[(8), float32], %f: fn() -> float32) -> Tensor[(8), float32]  // 3 registers
  r2 = allocate.float32 (8)
  kernel k0:exp, (r0, r2)
  drop r0
  r0 = call_closure ^r1
  r1 = allocate.float32 (8)
  kernel k1:multiply, (r2, r0, r1)
  drop r2
  return ^r1
)");
}

TEST(Shapes, AreReadAndStoredWithoutAKernel) {
  EXPECT_EQ(listing(R"(
    def @main(%x: Tensor[(?, 8), float32]) { shape_of(%x, dtype="int64") }
  )"),
            R"(
export def @main(%x: Tensor[(?, 8), float32]) -> Tensor[(2), int64]  // 2 registers
  r1 = axis_length r0, 0
  drop r0
  r0 = allocate.int64 (2)
  store.int64 r0, (r1, 8)
  return ^r0
)");
}

}  // namespace
}  // namespace relay::compiler
