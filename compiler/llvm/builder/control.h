#pragma once

// Control flow in generated code. Each body is called once, at once, to emit its instructions. A Value made
// in a body cannot be used after it: pass results out through a Variable.

#include <functional>

#include "compiler/llvm/builder/memory.h"

namespace relay::compiler::codegen {

using Body = std::function<void()>;

/// for (index = begin; index < end; index += step), in int64. Loops are never unrolled or vectorised for you.
/// A loop around other loops polls for cancellation if it may take long.
void loop(Value begin, Value end, Value step, const std::function<void(Value index)>& body);
inline void loop(Value count, const std::function<void(Value index)>& body) { loop(0, count, 1, body); }
/// Covers begin to end - 1 with whole vectors, whose mask is undefined, and then a masked one if any elements
/// are left. So `body` is emitted up to twice.
void vector_loop(Value begin, Value end, int lanes, const std::function<void(Value first, Value mask)>& body);
void while_loop(const std::function<Value()>& condition, const Body& body);

/// A constant condition emits only its own side.
void when(Value condition, const Body& then, const Body& otherwise = {});
Value choose(Value condition, const std::function<Value()>& then, const std::function<Value()>& otherwise);
using ValuesOfSide = std::function<std::vector<Value>()>;
std::vector<Value> choose_each(Value condition, const ValuesOfSide& then, const ValuesOfSide& otherwise);

/// Returns `status` (a KernelStatus) from the kernel or task if `condition` holds, which it rarely does.
/// `last_words` runs just before.
void exit_if(Value condition, Value status, const Body& last_words = {});
/// Passes the VM's IndexReport the figures of one of the lanes that `fails`. All but `status` may be vectors.
void report_index(Value fails, Value status, Value index, Value length);

/// Runs tasks 0 to `count` - 1 on the pool, and exits with a failed one's status. The body becomes a function
/// of its own; it may use any Value or Pointer made before it, but no outer Variable. A single task is called
/// directly, as worker 0. Both arguments of the body are int64. Tasks do not nest.
void parallel_for(Value count, const std::function<void(Value task, Value worker)>& body);

enum class Tasks : uint8_t { Balanced, OneForEachThread };

/// Divides 0 to `count` - 1 among as many tasks as `cycles`, a rough time for the whole on one core, pays
/// for. The ranges vary with the number of threads, so no result may depend on them. None is empty.
/// A cancelled run stops between ranges, which are short even on one thread.
void parallel_ranges(Value count, Value cycles,
                     const std::function<void(Value begin, Value end, Value worker)>& body,
                     Tasks split = Tasks::Balanced);

/// False if `cycles` is a constant too small for parallel_ranges to use threads.
bool may_use_threads(Value cycles);

/// The pool's size, as an int64. Every `worker` is less.
Value thread_count();

/// 64-byte aligned memory, valid until the next request; exits if there is none. Not for use in a task.
Pointer scratch(DType dtype, Value count);

/// A bool that tends to differ from one call of the kernel to the next. No result may depend on it.
Value alternates_between_calls();

void exit_if_cancelled();

/// Tells the kernel and its tasks apart.
const void* current_function();

}  // namespace relay::compiler::codegen
