#pragma once

#include <chrono>
#include <optional>

#include "tools/cli/common/interrupt.h"
#include "tools/cli/relay_vm/commands.h"

namespace relay {

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// A loaded function with its arguments, ready to run. Ctrl-C cancels its runs.
class PreparedCall {
 public:
  explicit PreparedCall(const CallOptions& options);

  ObjectRef run() { return vm_->call(function_, arguments_); }

  /// Runs as often as `repetition` asks, but at most `most` times if it leaves the count open. Returns the
  /// milliseconds that each run took.
  std::vector<double> repeat(const Repetition& repetition, int64_t most);

  VirtualMachine& vm() { return *vm_; }
  const Program& program() const { return executable_->program(); }
  const FunctionInfo& function() const { return executable_->function(function_); }
  const std::vector<ObjectRef>& arguments() const { return arguments_; }

  /// The time taken to load the file, link its kernels and make the VM.
  double load_milliseconds() const { return load_milliseconds_; }

 private:
  Ref<Executable> executable_;
  uint32_t function_ = 0;
  std::optional<VirtualMachine> vm_;
  std::vector<ObjectRef> arguments_;
  std::optional<InterruptScope> interrupt_;
  double load_milliseconds_ = 0;
};

}  // namespace relay
