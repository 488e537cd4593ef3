#pragma once

// The subcommands of relay-vm. Each throws Error for a bad model, input or run.

#include <string>

#include "tools/cli/common/inputs.h"
#include "tools/cli/common/results.h"
#include "vm/virtual_machine.h"

namespace relay {

/// Which function to call, on what, and within which limits.
struct CallOptions {
  std::string path;
  bool mmap = false;
  std::string function = "main";
  InputOptions inputs;
  VMOptions vm;
};

/// How often to repeat a call: `runs` times, or if that is 0, for about `seconds` and at least `least_runs`
/// times.
struct Repetition {
  int64_t runs = 0;
  double seconds = 1;
  int64_t least_runs = 3;
};

struct PipelineOptions {
  std::string config_path;
  std::string input_folder;  ///< If empty, the configuration is only checked.
  std::string output_folder;
  std::vector<std::pair<std::string, std::string>> params;  ///< Parameter groups, and their files.
};

void run_command(const CallOptions& call, const ResultOptions& results);

/// An empty `function` means the whole program.
void disasm_command(const std::string& path, const std::string& function);

void info_command(const std::string& path, bool json);

void bench_command(const CallOptions& call, const Repetition& repetition, bool json);

void profile_command(const CallOptions& call, const Repetition& repetition, bool json,
                     const std::string& trace_path);

void pipeline_command(const PipelineOptions& options, bool json);

}  // namespace relay
