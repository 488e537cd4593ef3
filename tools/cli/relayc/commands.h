#pragma once

#include <string>
#include <vector>

#include "compiler/driver/compile.h"
#include "compiler/driver/load.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/results.h"
#include "vm/virtual_machine.h"

namespace relay {

/// The model, and what the command line says of its inputs and weights.
struct ModelOptions {
  std::string path;
  std::vector<std::string> params;
  compiler::LoadOptions load;
  std::vector<std::string> state;
  std::string cache = "float32";
};

struct BuildOptions {
  compiler::CompileOptions compile;
  std::string output;
  /// relay, optimized, lowered, llvm or asm; empty for a .rvm file.
  std::string emit;
  /// Whether the listing itself holds the weights.
  bool with_weights = false;
  std::vector<std::string> print_ir_after;
  bool time_passes = false;
  bool list_tasks = false;
  /// 0 for no tuning.
  double tune_seconds = 0;
  std::string records;
  /// Inputs on which to compare --compute with float32.
  std::vector<std::string> check_with;
};

struct InterpretOptions {
  std::string function = "main";
  InputOptions inputs;
  ResultOptions results;
  RunOptions run;
};

/// The typed module, with its parameters bound and its streams added.
compiler::Module load_model(const ModelOptions& model);

void list_tasks_command(const ModelOptions& model, const BuildOptions& options);
/// Reads the records that the options name, and adds to them if they ask for tuning.
void prepare_records(const compiler::Module& module, BuildOptions& options);
/// Prints what --compute and --weights cost on the inputs of --check-with.
void check_precision(const compiler::Module& module, const BuildOptions& options);
void build_command(const ModelOptions& model, BuildOptions options);
void interpret_command(const ModelOptions& model, InterpretOptions options);
/// Prints an operator's inputs, attributes and meaning. An unknown name is an Error.
void help_operator_command(const std::string& name);
/// Prints the same for every operator, as the page docs/operator_reference.md.
void help_operators_command();

}  // namespace relay
