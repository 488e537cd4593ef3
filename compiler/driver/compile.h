#pragma once

// From a typed module (see load.h) to a program.

#include <functional>
#include <string_view>

#include "compiler/ir/module.h"
#include "compiler/passes/probe_layers.h"
#include "compiler/schedule/target.h"
#include "compiler/tuning/tune.h"
#include "vm/program.h"

namespace relay::compiler {

struct CompileOptions {
  /// The file gets kernels for each, and picks among them as it loads. Listings use the first.
  std::vector<Target> targets = {Target::native()};
  /// 0 runs only the passes that are required. 1 adds partial evaluation, folding and fusion. 2 adds the
  /// changes that round differently: scales folded into weights, and Winograd convolution. 3 adds a second
  /// body for when unknown sizes that broadcast together are equal.
  int optimization_level = 3;
  /// "int4", or the name of the encoding to which float32 weights may be rounded.
  std::string weights = "float32";
  /// "float32", or the lower precision in which layers may multiply: "bf16" or "int8".
  std::string compute = "float32";
  /// Patterns for the layers that `compute` leaves alone; see float_layers.h.
  std::vector<std::string> keep_float;
  /// If not null, the program computes each layer in both precisions, and this gets the switches between
  /// them.
  std::vector<LayerProbe>* probes = nullptr;
  TuningRecords records;
  std::function<void(std::string_view pass)> before_pass;
  /// Called after each pass that runs.
  std::function<void(std::string_view pass, const Module& module, double seconds)> after_pass;
  /// Called with what the user should know of, though the compile goes on.
  std::function<void(const std::string& sentence)> warn;
};

/// Reads names that commas separate.
std::vector<Target> parse_targets(std::string_view list);

/// The names that `after_pass` may see, in order.
std::vector<std::string_view> pass_names();

/// For listings: `compile` as far as fusion, and as far as bytecode.
void optimize(Module& module, const CompileOptions& options);
void lower(Module& module, const CompileOptions& options);

/// The program's distinct heavy kernels.
std::vector<Task> list_tasks(Module module, const CompileOptions& options);
/// Adds to `options.records` what timing them finds, for the target that this CPU would load.
void tune(Module module, CompileOptions& options, const TuneOptions& tuning);

Program compile(Module module, const CompileOptions& options = {});

}  // namespace relay::compiler
