#include "tools/cli/relay_vm/prepared_call.h"

namespace relay {

PreparedCall::PreparedCall(const CallOptions& options) {
  const Stopwatch loading;
  executable_ = options.mmap ? Executable::map(options.path) : Executable::load(options.path);
  function_ = executable_->find_function(options.function);
  VMOptions vm_options = options.vm;
  vm_options.run.seed = options.inputs.seed;
  vm_.emplace(executable_, vm_options);
  load_milliseconds_ = loading.milliseconds();

  arguments_ = read_inputs(options.inputs, executable_->types(), function().signature, "@" + function().name);
  interrupt_.emplace([this] { vm_->cancel_for_good(); });
}

std::vector<double> PreparedCall::repeat(const Repetition& repetition, int64_t most) {
  std::vector<double> times;
  const Stopwatch all;
  const auto is_enough = [&] {
    if (repetition.runs != 0) return std::ssize(times) == repetition.runs;
    if (std::ssize(times) < repetition.least_runs) return false;
    return std::ssize(times) == most || all.milliseconds() >= repetition.seconds * 1000;
  };
  do {
    const Stopwatch one;
    run();
    times.push_back(one.milliseconds());
  } while (!is_enough());
  return times;
}

}  // namespace relay
