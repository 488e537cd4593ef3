// Executables and virtual machines.

#include "vm/c_api/boundary.h"
#include "vm/c_api/catalog.h"
#include "vm/virtual_machine.h"

using namespace relay;
using namespace relay::c_api;

struct RelayVM : VirtualMachine {
  using VirtualMachine::VirtualMachine;
};

namespace {

template <typename Change>
RelayStatus change_options(RelayVM* vm, Change change) {
  return guarded([&] {
    RunOptions options = required(vm, "vm")->run_options();
    change(options);
    vm->set_run_options(options);
  });
}

}  // namespace

RelayStatus relay_executable_load(const char* path, RelayExecutable** out) {
  return give_handle(out, [&] { return RelayExecutable(Executable::load(required(path, "path"))); });
}

RelayStatus relay_executable_load_mmap(const char* path, RelayExecutable** out) {
  return give_handle(out, [&] { return RelayExecutable(Executable::map(required(path, "path"))); });
}

RelayStatus relay_executable_load_memory(const void* bytes, size_t size, RelayExecutable** out) {
  return give_handle(out, [&] {
    return RelayExecutable(
        Executable::from_bytes({static_cast<const std::byte*>(required(bytes, "bytes")), size}));
  });
}

RelayStatus relay_executable_load_in_place(const void* bytes, size_t size, RelayExecutable** out) {
  return give_handle(out, [&] {
    return RelayExecutable(
        Executable::in_place({static_cast<const std::byte*>(required(bytes, "bytes")), size}));
  });
}

void relay_executable_free(RelayExecutable* executable) { delete executable; }

size_t relay_executable_num_functions(const RelayExecutable* executable) {
  return executable != nullptr ? executable->signatures().size() : 0;
}

const RelaySignature* relay_executable_function(const RelayExecutable* executable, size_t index) {
  return index < relay_executable_num_functions(executable) ? &executable->signatures()[index] : nullptr;
}

const RelaySignature* relay_executable_find_function(const RelayExecutable* executable, const char* name) {
  if (executable == nullptr || name == nullptr) return nullptr;
  const std::string_view wanted = name[0] == '@' ? name + 1 : name;
  for (const RelaySignature& signature : executable->signatures()) {
    if (signature.name == wanted) return &signature;
  }
  return nullptr;
}

RelayStatus relay_vm_new(const RelayExecutable* executable, int threads, RelayVM** out) {
  return give_handle(
      out, [&] { return RelayVM(required(executable, "executable")->executable(), {.threads = threads}); });
}

void relay_vm_free(RelayVM* vm) { delete vm; }

RelayStatus relay_vm_set_timeout(RelayVM* vm, double seconds) {
  return change_options(vm, [&](RunOptions& options) { options.timeout_seconds = seconds; });
}

RelayStatus relay_vm_set_max_memory(RelayVM* vm, size_t bytes) {
  return change_options(vm, [&](RunOptions& options) { options.max_memory = bytes; });
}

RelayStatus relay_vm_set_max_depth(RelayVM* vm, int64_t calls) {
  return change_options(vm, [&](RunOptions& options) { options.max_call_depth = calls; });
}

RelayStatus relay_vm_set_seed(RelayVM* vm, uint64_t seed) {
  return guarded([&] { required(vm, "vm")->set_seed(seed); });
}

RelayStatus relay_vm_call(RelayVM* vm, const char* function, RelayValue* const* arguments,
                          size_t num_arguments, RelayValue** out) {
  return give_value(out, [&] {
    return required(vm, "vm")->call(required(function, "function"),
                                    shared(arguments, num_arguments, "arguments"));
  });
}

RelayStatus relay_vm_call_closure(RelayVM* vm, RelayValue* closure, RelayValue* const* arguments,
                                  size_t num_arguments, RelayValue** out) {
  return give_value(out, [&] {
    return required(vm, "vm")->call_closure(shared(closure, "closure"),
                                            shared(arguments, num_arguments, "arguments"));
  });
}

void relay_vm_cancel(RelayVM* vm) {
  if (vm != nullptr) vm->cancel();
}
