#include "vm/virtual_machine.h"

#include <algorithm>

#include "runtime/float_mode.h"
#include "vm/check_arguments.h"
#include "vm/host_function.h"
#include "vm/machine.h"
#include "vm/vm_closure.h"

namespace relay {
namespace {

/// Claims a machine for one run.
class RunScope {
 public:
  explicit RunScope(Machine& machine) : machine_(machine) {
    if (machine.running.exchange(true, std::memory_order_acquire)) {
      fail("this virtual machine is already running; give each thread its own");
    }
    machine.host.stop = Stop::No;
    if (machine.cancelled_for_good) machine.host.stop = Stop::Cancelled;
    machine.current = nullptr;
    if (machine.profiler) machine.profiler->start_run();
  }

  ~RunScope() {
    if (machine_.profiler) machine_.profiler->end_run(machine_.sizes.data());
    if (succeeded) {
      machine_.stack.trim();
      machine_.trim_workspace();
    } else {
      // What a failed run grew may be what broke the memory limit.
      machine_.stack.clear();
      machine_.arena = {};
      machine_.host.release_scratch();
    }
    machine_.budget.after_call();
    machine_.running.store(false, std::memory_order_release);
  }

  RunScope(const RunScope&) = delete;
  RunScope& operator=(const RunScope&) = delete;

  bool succeeded = false;

 private:
  Machine& machine_;
};

Register execute_with_locations(Machine& machine, const LinkedFunction& function, Register* registers) {
  const auto located = [&](const Error& error) {
    return machine.stack.describe_failure(machine.executable->program(), machine.current, error.what());
  };
  try {
    return machine.execute(function, registers);
  } catch (const Cancelled& error) {
    throw Cancelled(located(error));
  } catch (const Error& error) {
    throw Error(located(error));
  }
}

/// `closure` is null for an exported function.
ObjectRef run(Machine& machine, uint32_t index, std::span<const ObjectRef> arguments, VMClosure* closure) {
  const StandardFloatMode float_mode;
  const MemoryBudget::Scope charged(machine.budget);
  RunScope scope(machine);
  const FunctionInfo& info = machine.executable->function(index);
  check_arguments(machine.executable->types(), info.signature, "@" + info.name, arguments);

  const Watchdog::Scope watched(machine.watchdog, machine.options.timeout_seconds);

  const LinkedFunction& function = machine.linked.functions[index];
  Register* const registers = machine.stack.start(function.registers, machine.options.max_call_depth);
  Register* input = registers;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = info.signature.parameters[i];
    const bool is_scalar = parameter.is_loose && machine.executable->types()[parameter.type].is_scalar();
    input++->assign(to_register(is_scalar ? as_scalar(arguments[i]) : arguments[i]));
  }
  if (closure != nullptr) {
    for (const Register& capture : closure->captures()) input++->assign(capture.copy());
  }

  ObjectRef result;
  try {
    result = to_object(execute_with_locations(machine, function, registers));
  } catch (...) {
    machine.stack.clear();
    machine.lists.clear();
    machine.ownership.finish(nullptr);
    throw;
  }
  machine.lists.clear();
  result = machine.ownership.finish(std::move(result));
  scope.succeeded = true;
  return result;
}

}  // namespace

VirtualMachine::VirtualMachine(Ref<Executable> executable, const VMOptions& options)
    : machine_(std::make_unique<Machine>(std::move(executable), options)) {
  set_run_options(options.run);
}

VirtualMachine::~VirtualMachine() = default;

const Ref<Executable>& VirtualMachine::executable() const { return machine_->executable; }
int VirtualMachine::threads() const { return machine_->host.threads; }
const RunOptions& VirtualMachine::run_options() const { return machine_->options; }

void VirtualMachine::set_run_options(const RunOptions& options) {
  if (options.max_call_depth < 1)
    fail("the call depth limit must be at least 1, not {}", options.max_call_depth);
  if (!(options.timeout_seconds >= 0))
    fail("the timeout must be 0 or more seconds, not {}", options.timeout_seconds);
  const auto is_undescribed = [](const KernelInfo& kernel) { return kernel.buffers.empty(); };
  if (options.number_check != NumberCheck::None &&
      std::ranges::any_of(executable()->program().kernels, is_undescribed))
    fail(
        "this file does not describe its kernels' results, so they cannot be checked; compile the model "
        "again");
  if (options.seed != machine_->options.seed) set_seed(options.seed);
  machine_->options = options;
  machine_->budget.set_limit(options.max_memory);
}

void VirtualMachine::set_seed(uint64_t seed) {
  machine_->options.seed = seed;
  machine_->random_keys = 0;
}

ObjectRef VirtualMachine::call(std::string_view function, std::span<const ObjectRef> arguments) {
  return call(executable()->find_function(function), arguments);
}

ObjectRef VirtualMachine::call(uint32_t function, std::span<const ObjectRef> arguments) {
  const std::vector<FunctionInfo>& functions = executable()->program().functions;
  if (function >= functions.size() || !functions[function].exported)
    fail("there is no exported function {}", function);
  return run(*machine_, function, arguments, nullptr);
}

ObjectRef VirtualMachine::call_closure(const ObjectRef& closure, std::span<const ObjectRef> arguments) {
  if (const auto* host = closure.as<HostFunction>()) {
    std::vector<ObjectRef> given(arguments.begin(), arguments.end());
    return for_host(host->call(given));
  }
  auto* callee = closure.as<VMClosure>();
  if (callee == nullptr || !callee->executable().same_as(executable())) {
    fail("only a closure that this executable returned can be called");
  }
  return run(*machine_, callee->function_index(), arguments, callee);
}

void VirtualMachine::cancel() noexcept { machine_->host.stop = Stop::Cancelled; }

void VirtualMachine::cancel_for_good() noexcept {
  machine_->cancelled_for_good = true;
  cancel();
}

void VirtualMachine::start_profiling(bool trace) {
  machine_->profiler.emplace(executable()->program(), trace);
  machine_->budget.reset_peak();
}

Profile VirtualMachine::stop_profiling() {
  if (!machine_->profiler) fail("profiling was not started");
  Profile profile = std::move(machine_->profiler->profile());
  profile.peak_bytes = static_cast<int64_t>(peak_memory());
  machine_->profiler.reset();
  return profile;
}

size_t VirtualMachine::memory_in_use() const { return machine_->budget.in_use(); }
size_t VirtualMachine::peak_memory() const { return machine_->budget.peak(); }

}  // namespace relay
