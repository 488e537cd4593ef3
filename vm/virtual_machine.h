#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/error.h"
#include "runtime/object.h"
#include "vm/executable.h"
#include "vm/profile.h"

namespace relay {

class Machine;

/// Which floats end a run as soon as it makes one.
enum class NumberCheck : uint8_t { None, Nan, Finite };

/// What may change from one run to the next.
struct RunOptions {
  static constexpr int64_t kDefaultMaxCallDepth = 5'000'000;

  int64_t max_call_depth = kDefaultMaxCallDepth;  ///< Tail calls do not count.
  /// Bytes of tensors, objects and stack that this VM made and that are still alive; 0 for no limit.
  size_t max_memory = 0;
  double timeout_seconds = 0;  ///< 0 for no limit.
  uint64_t seed = 0;           ///< Starts the sequence of random numbers, which goes on from run to run.
  NumberCheck number_check = NumberCheck::None;  ///< Only the VM has it.
  /// Takes each line that `print` writes. If it is empty, they go to stderr.
  std::function<void(std::string_view)> print;
};

struct VMOptions {
  int threads = 0;        ///< Counts the caller. 0 means one for each of `cpus`, or for each CPU available.
  std::vector<int> cpus;  ///< If given, the workers run only there.
  RunOptions run;
};

/// Ends a run that was cancelled or that passed its timeout.
class Cancelled : public Error {
 public:
  using Error::Error;
};

/// One caller's state for running an executable: stack, arena and worker threads. One thread uses it at a
/// time; only the cancel functions may be called from others.
///
/// A failed run throws an Error with the source line and the call stack, and leaves the VM usable. Arguments
/// are never written to, and their memory is not used after the call. Results outlive the VM and the
/// executable. Runs ignore the thread's floating-point mode, and leave it as it was.
class VirtualMachine {
 public:
  /// Throws Error if this CPU cannot run the executable's kernels.
  explicit VirtualMachine(Ref<Executable> executable, const VMOptions& options = {});
  ~VirtualMachine();
  VirtualMachine(const VirtualMachine&) = delete;
  VirtualMachine& operator=(const VirtualMachine&) = delete;

  const Ref<Executable>& executable() const;
  int threads() const;

  const RunOptions& run_options() const;
  /// The sequence of random numbers goes on, unless the seed differs.
  void set_run_options(const RunOptions& options);
  /// Starts the sequence of random numbers again.
  void set_seed(uint64_t seed);

  /// Checks the arguments against an exported function's signature, and calls it.
  ObjectRef call(std::string_view function, std::span<const ObjectRef> arguments);
  /// The same, by an index from Executable::find_function.
  ObjectRef call(uint32_t function, std::span<const ObjectRef> arguments);
  /// Calls a closure that a run of the same executable returned.
  ObjectRef call_closure(const ObjectRef& closure, std::span<const ObjectRef> arguments);

  /// Ends the run in progress, if there is one. Safe in any thread and in a signal handler.
  void cancel() noexcept;
  /// Also ends every later run as it starts, so it cannot miss one that is about to.
  void cancel_for_good() noexcept;

  /// Profiles the runs from now until stop_profiling(), and lists their kernel calls if `trace` is set.
  void start_profiling(bool trace = false);
  Profile stop_profiling();

  /// Bytes that count towards RunOptions::max_memory: now, and at most since the VM was made or profiled.
  size_t memory_in_use() const;
  size_t peak_memory() const;

 private:
  std::unique_ptr<Machine> machine_;
};

}  // namespace relay
