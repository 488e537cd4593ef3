#include "vm/machine.h"

#include "vm/finite_check.h"
#include "vm/value_text.h"

namespace relay {

void fail_operand(std::string_view expected) {
  fail("the bytecode is invalid: an instruction expected {}", expected);
}

Machine::Machine(Ref<Executable> program, const VMOptions& options)
    : executable(std::move(program)),
      linked(executable->linked()),
      host(options.threads, options.cpus),
      buffers(linked.longest_instruction),
      sizes(linked.longest_instruction) {}

void Machine::trim_workspace() {
  constexpr size_t kAlwaysKept = size_t{4} << 20;
  const size_t needed = arena.take_peak() + host.take_scratch_peak();
  if (arena.capacity() + host.scratch_capacity() <= (2 * needed) + kAlwaysKept) {
    workspace_disuse_.reset();
  } else if (workspace_disuse_.after_call()) {
    arena = {};
    host.release_scratch();
    budget.release_cached();
  }
}

void Machine::observe(Register* registers, Code pc) {
  if (const Code last = std::exchange(unchecked_, nullptr)) {
    current = last;
    if (static_cast<Opcode>(*last) == Opcode::CallKernel) {
      const Program& program = executable->program();
      const KernelInfo& kernel = program.kernels[last[1]];
      const auto memory_of = [&](uint32_t operand) { return buffer_at(registers, operand); };
      check_numbers(options.number_check, program, last,
                    {kernel, {last + 3, last[2]}, memory_of, {sizes.data(), kernel.sizes}});
    } else {
      check_number(options.number_check, at(registers, last[1]));
    }
  }
  const auto opcode = static_cast<Opcode>(*pc);
  if (options.number_check != NumberCheck::None && (opcode == Opcode::CallKernel || opcode == Opcode::Unary ||
                                                    opcode == Opcode::Binary || opcode == Opcode::Cast)) {
    unchecked_ = pc;
  }
  if (profiler) profiler->step(pc, sizes.data());
}

Code Machine::print(Register* registers, Code pc) {
  print_labelled(executable->program().strings[pc[1]], to_object(value_at(registers, pc[2])),
                 executable->types(), options.print);
  return pc + 3;
}

void Machine::fail_stopped() const {
  if (host.stop == Stop::TimedOut) {
    throw Cancelled(fmt::format("the timeout of {:g} s is exceeded", options.timeout_seconds));
  }
  throw Cancelled("the run was cancelled");
}

void Machine::fail_with_message(Register* registers, Code message) {
  std::string_view format = executable->program().strings[*message++];
  std::string text;
  // Each "{}" takes the next value, and "{{" is a brace.
  std::span<const int64_t> values = integers_at(registers, message);
  while (!format.empty()) {
    if (format.starts_with("{}") && !values.empty()) {
      text += std::to_string(values.front());
      values = values.subspan(1);
      format.remove_prefix(2);
    } else {
      text += format.front();
      format.remove_prefix(format.starts_with("{{") ? 2 : 1);
    }
  }
  throw Error(text);
}

void Machine::fail_kernel(uint32_t kernel, int32_t status) {
  // Where several tasks fail, the index is that of the first to report.
  const std::optional<KernelHost::BadIndex> bad_index = host.take_bad_index();
  if (bad_index && status >= kFirstKernelCheck) status = bad_index->status;
  if (status == kKernelOk || status == kKernelCancelled) fail_stopped();
  if (status == kKernelOutOfMemory) host.rethrow_scratch_error();
  const KernelInfo& info = executable->program().kernels[kernel];
  const auto check = static_cast<size_t>(int64_t{status} - kFirstKernelCheck);
  if (bad_index && check < info.checks.size())
    throw Error(with_index(info.checks[check], bad_index->index, bad_index->length));
  if (check < info.checks.size()) throw Error(info.checks[check]);
  fail("the kernel {} failed with status {}", info.name, status);
}

}  // namespace relay
