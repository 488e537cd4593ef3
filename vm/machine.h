#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/disuse.h"
#include "runtime/indexed_list.h"
#include "runtime/memory.h"
#include "runtime/ndarray.h"
#include "runtime/ownership.h"
#include "vm/arena.h"
#include "vm/call_stack.h"
#include "vm/kernel_host.h"
#include "vm/linked_program.h"
#include "vm/opcodes.h"
#include "vm/profiler.h"
#include "vm/virtual_machine.h"
#include "vm/watchdog.h"

namespace relay {

/// Points at a word of bytecode.
using Code = const uint32_t*;

/// The register that a `d` or `r` operand names.
[[gnu::always_inline]] inline Register& at(Register* registers, uint32_t word) {
  return *reinterpret_cast<Register*>(reinterpret_cast<std::byte*>(registers) + word);
}

/// The value of an `n` operand.
[[gnu::always_inline]] inline int64_t integer_at(Register* registers, uint32_t word) {
  const Operand operand{word};
  return operand.kind() == Operand::Kind::Register ? at(registers, word).bits : operand.immediate();
}

/// Throws the Error for an operand of the wrong kind, which compiled code never has.
[[noreturn]] void fail_operand(std::string_view expected);

template <typename T>
[[gnu::always_inline]] inline T& object_in(const Register& slot, Tag tag) {
  if (slot.tag != tag) [[unlikely]] {
    fail_operand(describe(T::kType));
  }
  return *static_cast<T*>(slot.object());
}

/// The state behind a VirtualMachine, and the instructions that act on it.
class Machine {
 public:
  Machine(Ref<Executable> program, const VMOptions& options);

  /// Runs `function`, whose arguments are in place at `registers`, until it returns to the host.
  Register execute(const LinkedFunction& function, Register* registers);

  /// Frees the arena and the scratch memory once runs have long needed far less than they hold.
  void trim_workspace();

  const Ref<Executable> executable;
  const LinkedProgram& linked;
  RunOptions options;
  MemoryBudget budget;
  KernelHost host;
  Watchdog watchdog{host.stop};
  CallStack stack;
  Arena arena;
  std::optional<Profiler> profiler;
  CallOwnership ownership;
  ListReader lists;
  uint64_t random_keys = 0;  ///< How many have been drawn since the seed was set.
  std::atomic<bool> running = false;
  std::atomic<bool> cancelled_for_good = false;
  /// The instruction that is running. It is set only by those that can fail.
  Code current = nullptr;
  /// The operands of the last kernel or allocation.
  std::vector<void*> buffers;
  std::vector<int64_t> sizes;

 private:
  /// The value of a `v` operand, with a count of its own.
  [[gnu::always_inline]] Register value_at(Register* registers, uint32_t word) const {
    const Operand operand{word};
    if (operand.kind() == Operand::Kind::Register) [[likely]] {
      return at(registers, word).copy();
    }
    if (operand.kind() == Operand::Kind::Moved) return at(registers, word & ~Operand::kKindMask).take();
    return linked.constants[operand.index()].copy();
  }

  /// The values of the `N` operand at `pc`, which moves past it. They are kept in `sizes`.
  std::span<const int64_t> integers_at(Register* registers, Code& pc);
  /// The memory of a `b` operand, up to the end of the tensor or the arena.
  std::span<const std::byte> buffer_at(Register* registers, uint32_t word) const;

  void note_copy(size_t bytes) {
    if (profiler) profiler->profile().copied_bytes += static_cast<int64_t>(bytes);
  }
  /// The tensor if it may be overwritten, or else a copy.
  Register writable(NDArray tensor, bool may_overwrite);

  [[noreturn]] void fail_stopped() const;
  [[noreturn]] void fail_with_message(Register* registers, Code message);
  [[noreturn]] void fail_kernel(uint32_t kernel, int32_t status);

  /// Puts the arguments and captures of a closure call above the stack's top, and returns the callee.
  /// `registers` follow the stack if it moves. For a host's function, it does nothing and returns null.
  const LinkedFunction* stage_closure_call(Register*& registers, Code pc);
  /// The result of a closure call whose callee is a host's function.
  Register call_host(Register* registers, Code pc);

  /// Runs before each instruction while the run is profiled or its numbers are checked.
  void observe(Register* registers, Code pc);

  // The longer instructions. Each returns the one after it.
  Code construct(Register* registers, Code pc);
  Code field(Register* registers, Code pc);
  Code unpack(Register* registers, Code pc);
  Code make_closure(Register* registers, Code pc);
  Code make_stream(Register* registers, Code pc);
  Code stream_controls(Register* registers, Code pc);
  Code ref_new(Register* registers, Code pc);
  Code ref_read(Register* registers, Code pc);
  Code ref_write(Register* registers, Code pc);
  Code list_read(Register* registers, Code pc);
  Code list_write(Register* registers, Code pc);
  Code check_shape(Register* registers, Code pc);
  Code arena_extend(Register* registers, Code pc);
  Code allocate(Register* registers, Code pc);
  Code reshape(Register* registers, Code pc);
  Code append(Register* registers, Code pc);
  Code first_rows(Register* registers, Code pc);
  Code unshare(Register* registers, Code pc);
  Code ref_unshare(Register* registers, Code pc);
  Code element(Register* registers, Code pc);
  Code store(Register* registers, Code pc);
  Code call_kernel(Register* registers, Code pc);
  Code print(Register* registers, Code pc);

  /// The last instruction, if its result is still to be checked.
  Code unchecked_ = nullptr;
  Disuse workspace_disuse_;
};

}  // namespace relay
