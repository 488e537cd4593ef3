// The dispatch loop. Throughout it:
//   - `pc` points at the running instruction's opcode, and `regs` at the running function's registers, which
//     end at `stack.top`. Whatever can grow the stack gives `regs` back.
//   - The code is verified, so operands are in range. What registers hold is not: an object is used only
//     after a test of its tag, while arithmetic reads any bits and always writes a scalar's tag.
//   - An instruction that can throw first sets `current`, and holds no count that only it knows of.
//   - Every way to run for ever passes a call or a `loop`, and those look at the stop flag.

#include "runtime/adt.h"
#include "vm/machine.h"
#include "vm/random_key.h"
#include "vm/scalar_ops.h"

namespace relay {
namespace {

constexpr Register int32_scalar(uint64_t bits) { return {static_cast<int32_t>(bits), tag_of(DType::Int32)}; }
constexpr Register int64_scalar(uint64_t bits) { return {static_cast<int64_t>(bits), tag_of(DType::Int64)}; }

// Sizes saturate, so one that overflows is refused by whatever allocates it, and is harmless if unused.
int64_t add_sizes(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return a < 0 ? INT64_MIN : INT64_MAX;
  return sum;
}

int64_t multiply_sizes(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
  return product;
}

/// Moves the staged arguments of a tail call down to the start of the frame.
[[gnu::always_inline]] inline void move_down(Register* to, Register* from, size_t count) {
  for (size_t i = 0; i < count; ++i) to[i].assign(from[i].take());
}

}  // namespace

// Operand i of the running instruction, as a register, a register's bits, a signed word or an `n`.
#define REG(i) at(regs, pc[i])
#define BITS(i) static_cast<uint64_t>(REG(i).bits)
#define IMM(i) static_cast<int64_t>(static_cast<int32_t>(pc[i]))
#define INTEGER(i) integer_at(regs, pc[i])

#define DISPATCH() goto* handlers[*pc]
#define ADVANCE(words) \
  pc += (words);       \
  DISPATCH()

/// Writes operand 1, and goes on.
#define RESULT(value, words) \
  REG(1).assign(value);      \
  ADVANCE(words)

/// The label is the last operand. Each way has its own indirect jump, for the predictor's sake.
#define BRANCH(condition, words) \
  if (condition) {               \
    ADVANCE(pc[(words) - 1]);    \
  }                              \
  ADVANCE(words)

#define POLL()                                                              \
  if (host.stop.load(std::memory_order_relaxed) != Stop::No) [[unlikely]] { \
    current = pc;                                                           \
    fail_stopped();                                                         \
  }

#define RESERVE_REGISTERS(count)                                \
  if ((count) > stack.registers_end - stack.top) [[unlikely]] { \
    current = pc;                                               \
    regs = stack.grow_registers(regs, count);                   \
  }

#define RESERVE_FRAME()                                    \
  if (stack.next_frame == stack.frames_end) [[unlikely]] { \
    current = pc;                                          \
    stack.grow_frames();                                   \
  }

#define ENTER(callee)                    \
  stack.top = regs + (callee).registers; \
  pc = (callee).code;                    \
  DISPATCH()

#define RETURN(result)                                    \
  const Frame* const caller_frame = stack.next_frame - 1; \
  pc = caller_frame->resume;                              \
  if (pc == nullptr) [[unlikely]] {                       \
    return result;                                        \
  }                                                       \
  --stack.next_frame;                                     \
  stack.top = regs;                                       \
  regs = caller_frame->registers;                         \
  REG(-1).assign(result);                                 \
  DISPATCH()

#define DELEGATE(function) \
  current = pc;            \
  pc = function(regs, pc); \
  DISPATCH()

Register Machine::execute(const LinkedFunction& function, Register* registers) {
#define RELAY_HANDLER(name, mnemonic, format, flow) &&name,
#define RELAY_OBSERVED(name, mnemonic, format, flow) &&Observed,
  static const void* const kHandlers[] = {RELAY_OPCODES(RELAY_HANDLER)};
  static const void* const kObservedHandlers[] = {RELAY_OPCODES(RELAY_OBSERVED)};

  // Profiling and checking swap the table, so that no instruction has to ask whether they are on.
  const void* const* const handlers =
      profiler || options.number_check != NumberCheck::None ? kObservedHandlers : kHandlers;
  unchecked_ = nullptr;
  const LinkedFunction* const functions = linked.functions.data();
  Register* regs = registers;
  Code pc = function.code;
  POLL();
  DISPATCH();

Observed:
  observe(regs, pc);
  goto* kHandlers[*pc];

Move: {
  const Register value = value_at(regs, pc[2]);
  RESULT(value, 3);
}
Drop:
  for (uint32_t i = 0; i < pc[1]; ++i) REG(2 + i).clear();
  ADVANCE(2 + size_t{pc[1]});

Jump:
  ADVANCE(pc[1]);
Loop:
  POLL();
  ADVANCE(IMM(1));
JumpIf:
  BRANCH(BITS(1) != 0, 3);
JumpUnless:
  BRANCH(BITS(1) == 0, 3);
JumpEqual:
  BRANCH(REG(1).bits == REG(2).bits, 4);
JumpNotEqual:
  BRANCH(REG(1).bits != REG(2).bits, 4);
JumpLess:
  BRANCH(REG(1).bits < REG(2).bits, 4);
JumpGreaterEqual:
  BRANCH(REG(1).bits >= REG(2).bits, 4);
JumpEqualImm:
  BRANCH(REG(1).bits == IMM(2), 4);
JumpNotEqualImm:
  BRANCH(REG(1).bits != IMM(2), 4);
JumpLessImm:
  BRANCH(REG(1).bits < IMM(2), 4);
JumpGreaterEqualImm:
  BRANCH(REG(1).bits >= IMM(2), 4);
Switch: {
  current = pc;
  const uint32_t choice = object_in<ADT>(REG(1), Tag::Adt).tag() - pc[2];
  if (choice >= pc[3]) fail_operand("a value of another data type");
  ADVANCE(pc[4 + size_t{choice}]);
}

Call: {
  const LinkedFunction& callee = functions[pc[1]];
  POLL();
  RESERVE_FRAME();
  RESERVE_REGISTERS(callee.registers);
  Register* const first = stack.top;
  const Code end = pc + 3 + pc[2];
  Register* argument = first;
  for (pc += 3; pc != end; ++pc) argument++->assign(value_at(regs, *pc));
  *stack.next_frame++ = {end + 1, regs};
  regs = first;
  ENTER(callee);
}
CallClosure: {
  POLL();
  RESERVE_FRAME();
  Register* caller = regs;  // A copy, so that `regs` never has to be in memory.
  const LinkedFunction* callee = stage_closure_call(caller, pc);
  if (callee == nullptr) [[unlikely]] {
    REG(3 + size_t{pc[2]}).assign(call_host(regs, pc));
    ADVANCE(4 + size_t{pc[2]});
  }
  *stack.next_frame++ = {pc + 4 + pc[2], caller};
  regs = stack.top;
  ENTER(*callee);
}
TailCall: {
  const LinkedFunction& callee = functions[pc[1]];
  POLL();
  RESERVE_REGISTERS(callee.registers);
  for (uint32_t i = 0; i < pc[2]; ++i) stack.top[i].assign(value_at(regs, pc[3 + i]));
  move_down(regs, stack.top, pc[2]);
  ENTER(callee);
}
TailCallClosure: {
  POLL();
  Register* caller = regs;
  const LinkedFunction* callee = stage_closure_call(caller, pc);
  if (callee == nullptr) [[unlikely]] {
    const Register result = call_host(regs, pc);
    RETURN(result);
  }
  regs = caller;
  move_down(regs, stack.top, callee->inputs);
  ENTER(*callee);
}
Return: {
  const Register result = value_at(regs, pc[1]);
  RETURN(result);
}

AddI32:
  RESULT(int32_scalar(BITS(2) + BITS(3)), 4);
AddI32Imm:
  RESULT(int32_scalar(BITS(2) + IMM(3)), 4);
SubtractI32:
  RESULT(int32_scalar(BITS(2) - BITS(3)), 4);
MultiplyI32:
  RESULT(int32_scalar(BITS(2) * BITS(3)), 4);
MultiplyI32Imm:
  RESULT(int32_scalar(BITS(2) * IMM(3)), 4);
AddI64:
  RESULT(int64_scalar(BITS(2) + BITS(3)), 4);
AddI64Imm:
  RESULT(int64_scalar(BITS(2) + IMM(3)), 4);
SubtractI64:
  RESULT(int64_scalar(BITS(2) - BITS(3)), 4);
MultiplyI64:
  RESULT(int64_scalar(BITS(2) * BITS(3)), 4);
MultiplyI64Imm:
  RESULT(int64_scalar(BITS(2) * IMM(3)), 4);
And:
  RESULT((Register{REG(2).bits & REG(3).bits, tag_of(REG(2).dtype())}), 4);
AndImm:
  RESULT((Register{REG(2).bits & IMM(3), tag_of(REG(2).dtype())}), 4);
Or:
  RESULT((Register{REG(2).bits | REG(3).bits, tag_of(REG(2).dtype())}), 4);
OrImm:
  RESULT((Register{REG(2).bits | IMM(3), tag_of(REG(2).dtype())}), 4);
Xor:
  RESULT((Register{REG(2).bits ^ REG(3).bits, tag_of(REG(2).dtype())}), 4);
XorImm:
  RESULT((Register{REG(2).bits ^ IMM(3), tag_of(REG(2).dtype())}), 4);
Unary:
  RESULT(compute(static_cast<UnaryOp>(pc[2]), REG(3)), 4);
Binary:
  RESULT(compute(static_cast<BinaryOp>(pc[2]), REG(3), REG(4)), 5);
Cast:
  RESULT(convert(static_cast<DType>(pc[2]), REG(3)), 4);
Bitcast:
  RESULT((Register{canonical_bits(static_cast<DType>(pc[2]), REG(3).bits), static_cast<Tag>(pc[2])}), 4);
Select:
  RESULT(REG(BITS(2) != 0 ? 3 : 4).copy(), 5);
RandomKey:
  RESULT((Register{static_cast<int64_t>(random_key(options.seed, random_keys++)), tag_of(DType::UInt64)}), 2);

AxisLength: {
  current = pc;
  const std::span<const int64_t> shape = object_in<NDArray::Container>(REG(2), Tag::Tensor).shape();
  if (pc[3] >= shape.size()) fail_operand("a tensor of higher rank");
  RESULT(int64_scalar(shape[pc[3]]), 4);
}
CheckShape:
  DELEGATE(check_shape);
SizeAdd:
  RESULT(int64_scalar(add_sizes(INTEGER(2), INTEGER(3))), 4);
SizeMultiply:
  RESULT(int64_scalar(multiply_sizes(INTEGER(2), INTEGER(3))), 4);
SizeBinary:
  RESULT(int64_scalar(
             compute(static_cast<BinaryOp>(pc[2]), int64_scalar(INTEGER(3)), int64_scalar(INTEGER(4))).bits),
         5);
Check:
  if (BITS(1) == 0) {
    current = pc;
    fail_with_message(regs, pc + 2);
  }
  ADVANCE(4 + size_t{pc[3]});
CheckEqual:
  if (INTEGER(1) != INTEGER(2)) {
    current = pc;
    fail_with_message(regs, pc + 3);
  }
  ADVANCE(5 + size_t{pc[4]});
Fail:
  current = pc;
  fail_with_message(regs, pc + 1);

Construct:
  DELEGATE(construct);
Field:
  DELEGATE(field);
Unpack:
  DELEGATE(unpack);
MakeClosure:
  DELEGATE(make_closure);
RefNew:
  DELEGATE(ref_new);
RefRead:
  DELEGATE(ref_read);
RefWrite:
  DELEGATE(ref_write);
ListRead:
  DELEGATE(list_read);
ListWrite:
  DELEGATE(list_write);
MakeStream:
  DELEGATE(make_stream);
StreamControls:
  DELEGATE(stream_controls);

Arena:
  current = pc;
  arena.start(size_t{pc[1]} * Operand::kArenaUnit);
  ADVANCE(2);
ArenaExtend:
  DELEGATE(arena_extend);
Allocate:
  DELEGATE(allocate);
Reshape:
  DELEGATE(reshape);
Append:
  DELEGATE(append);
FirstRows:
  DELEGATE(first_rows);
Unshare:
  DELEGATE(unshare);
RefUnshare:
  DELEGATE(ref_unshare);
Element:
  DELEGATE(element);
Store:
  DELEGATE(store);
CallKernel:
  DELEGATE(call_kernel);
Print:
  DELEGATE(print);
}

}  // namespace relay
