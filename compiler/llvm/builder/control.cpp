#include "compiler/llvm/builder/control.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "compiler/llvm/builder/unit.h"
#include "runtime/error.h"
#include "runtime/kernel_abi.h"

namespace relay::compiler::codegen {

namespace {

/// Handing a task to a spinning worker costs a few thousand cycles, and moves its data between caches.
constexpr int64_t kCyclesPerTask = 12'000;
/// A few tasks for each thread let one that starts late, or is interrupted, hand some of its share on.
constexpr int64_t kTasksPerThread = 4;
/// Each task polls for cancellation as it starts, so none may be long. This is about 20 ms.
constexpr int64_t kMaxCyclesPerTask = 1 << 26;
/// A loop polls if its inner loops take enough turns to hide the cost, and the whole may take long.
constexpr double kMinTurnsPerPoll = 32;
constexpr double kMaxUnpolledTurns = 1 << 18;

/// Moves on to `block`, placing it last so that the listing reads in order.
void enter(LLVMBasicBlockRef block) {
  LLVMBasicBlockRef last = LLVMGetLastBasicBlock(LLVMGetBasicBlockParent(block));
  if (last != block) LLVMMoveBasicBlockAfter(block, last);
  LLVMPositionBuilderAtEnd(builder(), block);
}

void add_incoming(LLVMValueRef phi, Value value, LLVMBasicBlockRef from) {
  LLVMValueRef raw = value.raw();
  LLVMAddIncoming(phi, &raw, &from, 1);
}

double most_turns(Value begin, Value end, Value step) {
  if (!begin.constant() || !end.constant()) return HUGE_VAL;
  return double(*end.constant() - *begin.constant()) / double(step.constant().value_or(1));
}

Pointer context_field(size_t offset, DType dtype) {
  return (Unit::current().function().context + offset).as(dtype);
}

/// The function that computes or receives `value`, or null for a constant.
LLVMValueRef owner_of(LLVMValueRef value) {
  if (LLVMIsAInstruction(value)) return LLVMGetBasicBlockParent(LLVMGetInstructionParent(value));
  return LLVMIsAArgument(value) ? LLVMGetParamParent(value) : nullptr;
}

/// Makes the task read each value that it uses from the current function out of a closure, and returns that.
LLVMValueRef capture(LLVMValueRef task) {
  struct Use {
    LLVMValueRef user;
    int operand;
    unsigned field;
  };
  std::vector<LLVMValueRef> captured;
  std::vector<LLVMTypeRef> types;
  std::vector<Use> uses;
  for (auto* block = LLVMGetFirstBasicBlock(task); block != nullptr; block = LLVMGetNextBasicBlock(block)) {
    for (auto* user = LLVMGetFirstInstruction(block); user != nullptr; user = LLVMGetNextInstruction(user)) {
      for (int operand = 0; operand < LLVMGetNumOperands(user); ++operand) {
        LLVMValueRef value = LLVMGetOperand(user, operand);
        if (owner_of(value) == nullptr || owner_of(value) == task) continue;
        const auto field = std::find(captured.begin(), captured.end(), value) - captured.begin();
        uses.push_back({user, operand, static_cast<unsigned>(field)});
        if (field < std::ssize(captured)) continue;
        ensure(!LLVMIsAAllocaInst(value) || LLVMGetTypeKind(LLVMGetAllocatedType(value)) == LLVMArrayTypeKind,
               "a task uses an outer variable");
        captured.push_back(value);
        types.push_back(LLVMTypeOf(value));
      }
    }
  }

  Unit& unit = Unit::current();
  LLVMTypeRef layout = LLVMStructTypeInContext(unit.context(), types.data(), types.size(), false);
  LLVMValueRef closure = nullptr;
  unit.in_entry([&] { closure = LLVMBuildAlloca(builder(), layout, ""); });
  for (unsigned field = 0; field < captured.size(); ++field) {
    LLVMBuildStore(builder(), captured[field], LLVMBuildStructGEP2(builder(), layout, closure, field, ""));
  }

  LLVMBasicBlockRef resume = LLVMGetInsertBlock(builder());
  LLVMPositionBuilderBefore(builder(), LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(task)));
  for (unsigned field = 0; field < captured.size(); ++field) {
    LLVMValueRef address = LLVMBuildStructGEP2(builder(), layout, LLVMGetParam(task, 0), field, "");
    captured[field] = LLVMBuildLoad2(builder(), types[field], address, "");
  }
  for (const Use& use : uses) LLVMSetOperand(use.user, use.operand, captured[use.field]);
  LLVMPositionBuilderAtEnd(builder(), resume);
  return closure;
}

}  // namespace

void loop(Value begin, Value end, Value step, const std::function<void(Value index)>& body) {
  const Value runs = begin < end;
  if (runs.constant() == 0) return;
  if (runs.constant() == 1 && (end - begin <= step).constant() == 1) return body(begin);

  Unit& unit = Unit::current();
  LLVMBasicBlockRef before = LLVMGetInsertBlock(builder());
  LLVMBasicBlockRef head = unit.new_block();
  LLVMBasicBlockRef after = unit.new_block();
  LLVMBuildCondBr(builder(), runs.raw(), head, after);

  enter(head);
  const Value index(LLVMBuildPhi(builder(), unit.type(DType::Int64), ""), DType::Int64, 1);
  add_incoming(index.raw(), begin, before);
  const double earlier_turns = std::exchange(unit.unpolled_turns(), 0);
  body(index);
  const double inner_turns = unit.unpolled_turns();
  const double all_turns = most_turns(begin, end, step) * std::max(inner_turns, 1.0);
  const bool polls = inner_turns >= kMinTurnsPerPoll && all_turns > kMaxUnpolledTurns;
  if (polls) exit_if_cancelled();
  unit.unpolled_turns() = earlier_turns + (polls ? 0 : all_turns);
  const Value next(LLVMBuildNSWAdd(builder(), index.raw(), step.raw(), ""), DType::Int64, 1);
  add_incoming(index.raw(), next, LLVMGetInsertBlock(builder()));
  LLVMBuildCondBr(builder(), (next < end).raw(), head, after);
  enter(after);
}

void vector_loop(Value begin, Value end, int lanes,
                 const std::function<void(Value first, Value mask)>& body) {
  if (lanes == 1) return loop(begin, end, 1, [&](Value index) { body(index, {}); });
  const Value rest = max(end - begin, 0) % lanes;
  const Value whole_end = end - rest;
  loop(begin, whole_end, lanes, [&](Value first) { body(first, {}); });
  when(rest > 0, [&] { body(whole_end, first_lanes(rest, lanes)); });
}

void while_loop(const std::function<Value()>& condition, const Body& body) {
  const Unit& unit = Unit::current();
  LLVMBasicBlockRef head = unit.new_block();
  LLVMBasicBlockRef turn = unit.new_block();
  LLVMBasicBlockRef after = unit.new_block();
  LLVMBuildBr(builder(), head);
  enter(head);
  const Value more = condition();
  LLVMBuildCondBr(builder(), more.raw(), turn, after);
  enter(turn);
  body();
  LLVMBuildBr(builder(), head);
  enter(after);
}

void when(Value condition, const Body& then, const Body& otherwise) {
  ensure(condition.dtype() == DType::Bool && condition.lanes() == 1, "a branch on no scalar bool");
  if (const auto known = condition.constant()) {
    const Body& taken = *known != 0 ? then : otherwise;
    if (taken) taken();
    return;
  }
  const Unit& unit = Unit::current();
  LLVMBasicBlockRef after = unit.new_block();
  LLVMBasicBlockRef first = unit.new_block();
  LLVMBasicBlockRef second = otherwise ? unit.new_block() : after;
  LLVMBuildCondBr(builder(), condition.raw(), first, second);
  enter(first);
  then();
  LLVMBuildBr(builder(), after);
  if (otherwise) {
    enter(second);
    otherwise();
    LLVMBuildBr(builder(), after);
  }
  enter(after);
}

Value choose(Value condition, const std::function<Value()>& then, const std::function<Value()>& otherwise) {
  return choose_each(
      condition, [&] { return std::vector{then()}; }, [&] { return std::vector{otherwise()}; })[0];
}

std::vector<Value> choose_each(Value condition, const ValuesOfSide& then, const ValuesOfSide& otherwise) {
  if (const auto known = condition.constant()) return *known != 0 ? then() : otherwise();
  std::vector<Value> values[2];
  LLVMBasicBlockRef ends[2];
  const auto side = [&](int which, const ValuesOfSide& emit) {
    values[which] = emit();
    ends[which] = LLVMGetInsertBlock(builder());
  };
  when(condition, [&] { side(0, then); }, [&] { side(1, otherwise); });

  LLVMBasicBlockRef after = LLVMGetInsertBlock(builder());
  std::vector<Value> chosen;
  for (size_t i = 0; i < values[0].size(); ++i) {
    const DType dtype = values[0][i].dtype();
    ensure(dtype == values[1].at(i).dtype(), "the sides of a choice differ in type");
    const int lanes = std::max(values[0][i].lanes(), values[1][i].lanes());
    LLVMValueRef phi = LLVMBuildPhi(builder(), llvm_type(dtype, lanes), "");
    for (const int which : {0, 1}) {
      LLVMPositionBuilderBefore(builder(), LLVMGetBasicBlockTerminator(ends[which]));
      add_incoming(phi, splat(values[which][i], lanes), ends[which]);
    }
    LLVMPositionBuilderAtEnd(builder(), after);
    chosen.emplace_back(phi, dtype, lanes);
  }
  return chosen;
}

void exit_if(Value condition, Value status, const Body& last_words) {
  if (condition.constant() == 0) return;
  const Unit& unit = Unit::current();
  LLVMBasicBlockRef exit = unit.new_block();
  LLVMBasicBlockRef after = unit.new_block();
  LLVMValueRef branch = LLVMBuildCondBr(builder(), condition.raw(), exit, after);

  LLVMMetadataRef weights[] = {LLVMMDStringInContext2(unit.context(), "branch_weights", 14),
                               LLVMValueAsMetadata(Value::integer(DType::Int32, 1).raw()),
                               LLVMValueAsMetadata(Value::integer(DType::Int32, 2000).raw())};
  LLVMSetMetadata(branch, LLVMGetMDKindIDInContext(unit.context(), "prof", 4),
                  LLVMMetadataAsValue(unit.context(), LLVMMDNodeInContext2(unit.context(), weights, 3)));
  enter(exit);
  if (last_words) last_words();
  LLVMBuildRet(builder(), cast(DType::Int32, status).raw());
  enter(after);
}

void report_index(Value fails, Value status, Value index, Value length) {
  const Unit& unit = Unit::current();
  LLVMValueRef slot = LLVMGetNamedGlobal(unit.module(), kIndexReportSymbol);
  if (slot == nullptr) {
    slot = LLVMAddGlobal(unit.module(), unit.pointer_type(), kIndexReportSymbol);
    LLVMSetLinkage(slot, LLVMWeakAnyLinkage);  // Several units may define it.
    LLVMSetInitializer(slot, LLVMConstNull(unit.pointer_type()));
  }
  const auto of_a_failing_lane = [&](Value x) {
    if (x.lanes() == 1) return x;
    const Value kept = select(fails, x, Value::integer(DType::Int64, INT64_MIN, x.lanes()));
    return Value(unit.call_intrinsic("llvm.vector.reduce.smax", {LLVMTypeOf(kept.raw())}, {kept.raw()}),
                 DType::Int64, 1);
  };
  const Pointer report = load_pointer(Pointer(slot, DType::Int64), DType::UInt8);
  when(address_of(report) != 0, [&] {
    unit.call(report.raw(), LLVMVoidTypeInContext(unit.context()),
              {unit.function().context.raw(), cast(DType::Int32, status).raw(),
               of_a_failing_lane(index).raw(), of_a_failing_lane(length).raw()});
  });
}

void parallel_for(Value count, const std::function<void(Value task, Value worker)>& body) {
  if (count.constant() == 0) return;
  if (count.constant() == 1) return body(0, 0);
  Unit& unit = Unit::current();
  LLVMValueRef task = unit.define_task([&] {
    LLVMValueRef function = unit.function().value;
    body({LLVMGetParam(function, 1), DType::Int64, 1},
         cast(DType::Int64, {LLVMGetParam(function, 2), DType::Int32, 1}));
  });
  LLVMValueRef closure = capture(task);

  const auto call = [&](LLVMValueRef callee, std::vector<LLVMValueRef> arguments) {
    return Value(unit.call(callee, unit.type(DType::Int32), std::move(arguments)), DType::Int32, 1);
  };
  const Value status = choose(
      count == 1, [&] { return call(task, {closure, Value(0).raw(), Value::zero(DType::Int32).raw()}); },
      [&] {
        const Pointer launch =
            load_pointer(context_field(offsetof(KernelContext, parallel_for), DType::Int64), DType::UInt8);
        return call(launch.raw(), {unit.function().context.raw(), task, closure, max(count, 0).raw()});
      });
  exit_if(status != int64_t{kKernelOk}, status);
}

void parallel_ranges(Value count, Value cycles,
                     const std::function<void(Value begin, Value end, Value worker)>& body, Tasks split) {
  if (!may_use_threads(cycles) || (count < 2).constant() == 1) {
    return when(count > 0, [&] { body(0, count, 0); });
  }
  const Value threads = thread_count();
  Value tasks =
      select(threads == 1, 1,
             min(cycles / kCyclesPerTask, threads * (split == Tasks::Balanced ? kTasksPerThread : 1)));
  tasks = max(tasks, cycles / kMaxCyclesPerTask);
  tasks = select(tasks > threads, tasks / threads * threads, tasks);
  tasks = min(max(tasks, 1), count);
  parallel_for(tasks, [&](Value task, Value worker) {
    exit_if_cancelled();
    const Value share = count / tasks;
    const Value longer = count % tasks;
    const Value begin = task * share + min(task, longer);
    body(begin, begin + share + cast(DType::Int64, task < longer), worker);
  });
}

bool may_use_threads(Value cycles) {
  return cycles.constant().value_or(2 * kCyclesPerTask) >= 2 * kCyclesPerTask;
}

Value thread_count() {
  return cast(DType::Int64, context_field(offsetof(KernelContext, threads), DType::Int32).load());
}

Pointer scratch(DType dtype, Value count) {
  const Unit& unit = Unit::current();
  ensure(!unit.function().is_task, "a task asks for scratch");
  const Pointer request =
      load_pointer(context_field(offsetof(KernelContext, scratch), DType::Int64), DType::UInt8);
  const Value bytes = max(count, 1) * size_of(dtype);
  const Pointer block(
      unit.call(request.raw(), unit.pointer_type(), {unit.function().context.raw(), bytes.raw()}), dtype);
  exit_if(address_of(block) == 0, int64_t{kKernelOutOfMemory});
  return block;
}

Value alternates_between_calls() {
  LLVMValueRef global = LLVMAddGlobal(Unit::current().module(), llvm_type(DType::UInt8), "");
  LLVMSetLinkage(global, LLVMInternalLinkage);
  LLVMSetInitializer(global, Value::zero(DType::UInt8).raw());
  // Runs on several threads may race here, which only spoils the alternation.
  const Value last = Pointer(global, DType::UInt8).load();
  LLVMSetVolatile(last.raw(), true);
  Pointer(global, DType::UInt8).store(~last);
  return last != 0;
}

void exit_if_cancelled() {
  if (!Unit::current().function().may_be_cancelled) return;
  const Value flag =
      load_pointer(context_field(offsetof(KernelContext, cancelled), DType::Int64), DType::Int32).load();
  LLVMSetVolatile(flag.raw(), true);
  exit_if(flag != 0, int64_t{kKernelCancelled});
}

const void* current_function() { return Unit::current().function().value; }

}  // namespace relay::compiler::codegen
