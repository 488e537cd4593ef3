#pragma once

#include <memory>
#include <span>

#include "compiler/ir/module.h"
#include "vm/virtual_machine.h"

namespace relay::compiler {

/// Runs a typed module directly, on the VM's own values. It is the definition of the language: it uses no
/// optimising pass and no kernel generator. Limits, seeds and errors are those of VirtualMachine.
class Interpreter {
 public:
  /// `module` must outlive the interpreter, unchanged.
  explicit Interpreter(const Module& module, const RunOptions& options = {});
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter();

  /// The arguments must fit the function's signature; check_arguments() tells whether they do.
  ObjectRef call(FunctionId function, std::span<const ObjectRef> arguments);
  /// Calls a closure that a run of this interpreter returned.
  ObjectRef call_closure(const ObjectRef& closure, std::span<const ObjectRef> arguments);

  /// Ends the run in progress, if there is one. Safe in any thread and in a signal handler.
  void cancel() noexcept;
  /// Also ends every later run as it starts.
  void cancel_for_good() noexcept;

  /// The most bytes that have counted towards RunOptions::max_memory.
  size_t peak_memory() const;

 private:
  class Run;
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace relay::compiler
