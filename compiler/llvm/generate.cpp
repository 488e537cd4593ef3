#include "compiler/llvm/generate.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "compiler/llvm/generators.h"
#include "compiler/llvm/link.h"
#include "compiler/llvm/machine.h"
#include "compiler/schedule/arithmetic_type.h"
#include "runtime/error.h"
#include "runtime/thread_pool.h"

namespace relay::compiler {

namespace {

/// Kernels are dealt out among at most this many object files, whatever the number of threads.
constexpr size_t kMaxUnits = 32;

/// Shared while generating code, and exclusive while linking.
std::shared_mutex llvm_in_use;

/// Defines every `step`-th kernel from `first` on. The first unit also holds the table.
void fill_unit(codegen::Unit& unit, const codegen::Machine& machine, std::span<const Kernel* const> kernels,
               size_t first, size_t step) {
  machine.prepare(unit);
  for (size_t index = first; index < kernels.size(); index += step) {
    unit.define_kernel(index, [&] {
      codegen::KernelCode code(*kernels[index], unit.target());
      codegen::Scope scope(code);
      std::visit([&](const auto& body) { codegen::generate(scope, body); }, kernels[index]->body);
    });
  }
  if (first == 0) {
    std::string arithmetic;
    for (const Kernel* kernel : kernels)
      arithmetic += fmt::format("{}\n", to_string(arithmetic_type(*kernel)));
    unit.define_table(kernels.size(), arithmetic);
  }
  machine.optimize(unit);
}

std::vector<std::string> generate_objects(std::span<const Kernel* const> kernels, const Target& target,
                                          size_t threads) {
  const std::shared_lock lock(llvm_in_use);
  const size_t units = std::clamp<size_t>(kernels.size(), 1, kMaxUnits);
  std::vector<std::string> objects(units);
  std::vector<std::exception_ptr> failures(units);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = 0; (index = next++) < units;) {
      try {
        const codegen::Machine machine(target);
        codegen::Unit unit(target);
        fill_unit(unit, machine, kernels, index, units);
        objects[index] = machine.object(unit);
      } catch (...) {
        failures[index] = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> workers;
    while (workers.size() + 1 < std::min(threads, units)) workers.emplace_back(work);
    work();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return objects;
}

}  // namespace

std::string generate_library(std::span<const Kernel* const> kernels, const Target& target, int threads) {
  const std::vector<std::string> objects =
      generate_objects(kernels, target, threads > 0 ? threads : default_thread_count());
  const std::unique_lock lock(llvm_in_use);
  return codegen::link_library(objects, target);
}

std::string generate_listing(std::span<const Kernel* const> kernels, const Target& target, Listing listing) {
  const std::shared_lock lock(llvm_in_use);
  const codegen::Machine machine(target);
  codegen::Unit unit(target);
  fill_unit(unit, machine, kernels, 0, 1);
  return listing == Listing::LlvmIr ? machine.llvm_ir(unit) : machine.assembly(unit);
}

}  // namespace relay::compiler
